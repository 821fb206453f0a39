"""Compiles plans' kernels with Mesa's compilers for AMD and Intel, and fails if one spills registers.

Nothing runs, so it shows neither results nor speed. The first use downloads 400 MB of Debian's packages into
build/vendors.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from tools.vendors.mesa import GPUS, Mesa

ROOT = Path(__file__).resolve().parents[2]
BIN = ROOT / "build/bin"
USUAL_PLANS = {
    "shakespeare-char": [str(ROOT / "models/shakespeare-char.yaml")],
    "gpt2-124m": [str(ROOT / "models/gpt2-124m.yaml")],
    "llama-lora": [str(Path(__file__).with_name("llama-layer.yaml")), "--lora", "16", "--weight-type", "q4_k"],
}
# AMD's names, then Intel's. An array that does not fit the registers takes scratch memory without counting as a spill.
SIGNS_OF_SPILLING = ["Spilled VGPRs", "Scratch size", "Spills", "Scratch Memory Size"]
OCCUPANCY = "Subgroups per SIMD"


def compile_usual_plans(folder: Path) -> list[Path]:
    plans = []
    for name, arguments in USUAL_PLANS.items():
        for matmul in "auto", "int8":
            plans.append(folder / f"{name}-{matmul}.hlx")
            command = [str(BIN / "hlxc"), *arguments, "--matmul", matmul, "-o", str(plans[-1])]
            subprocess.run(command, check=True, stderr=subprocess.DEVNULL)
    return plans


def check(mesa: Mesa, gpu: str, plan: Path, flags: list[str]) -> bool:
    """Prints a line for the plan and one for each kernel that spills. Returns whether all is well."""
    done = mesa.run(GPUS[gpu], [str(BIN / "hlx-run"), str(plan), "--kernel-statistics", "--json", *flags])
    if done.returncode != 0:
        print(f"{plan.stem} on {gpu}: FAILED with status {done.returncode}\n{done.stderr}")
        return False
    report = json.loads(done.stdout)
    spills, occupancies = [], set()
    for kernel in report["kernels"]:
        signs = {name: value for name, value in kernel["statistics"].items() if name in SIGNS_OF_SPILLING}
        if not signs or any(signs.values()):
            spills.append(f"  {kernel['name']}: {signs or 'the driver gives no count of spills'}")
        if "matmul" in kernel["name"] and OCCUPANCY in kernel["statistics"]:
            occupancies.add(kernel["statistics"][OCCUPANCY])
    summary = f"{plan.stem} on {gpu}, {report['target']}: {len(spills)} of {len(report['kernels'])} kernels spill"
    if occupancies:
        summary += f"; products keep {min(occupancies)} to {max(occupancies)} subgroups on a SIMD"
    print(summary, *spills, sep="\n", flush=True)
    return not spills


def main() -> int:
    parser = argparse.ArgumentParser(prog="tools/dev vendors", description=__doc__)
    parser.add_argument("plans", metavar="PLAN", nargs="*", type=Path, help="by default three models, also with int8")
    parser.add_argument("--gpu", action="append", choices=GPUS, help="repeatable; by default all")
    parser.add_argument("--target", help="by default the one that hlx-run takes on each GPU")
    options = parser.parse_args()
    mesa = Mesa(ROOT / "build/vendors")
    flags = ["--target", options.target] if options.target else []
    with tempfile.TemporaryDirectory() as folder:
        plans = options.plans or compile_usual_plans(Path(folder))
        outcomes = [check(mesa, gpu, plan, flags) for plan in plans for gpu in options.gpu or GPUS]
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
