"""Times a step of fine-tuning in HLX, in 16 and in 8 bits, beside `transformers` and PEFT in bf16 on the same card.

python -m tools.benchmark.fine_tuning qwen3-0.6b, from the top of the checkout, with hlxc and hlx-run on the PATH. The
models have random weights. All peers are set up at once, which takes up to 45 GB of GPU memory for each.
"""

import argparse
import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.benchmark import report
from tools.benchmark.hlx_side import Hlx
from tools.benchmark.worker import in_own_process
from tools.benchmark.workloads import FINE_TUNING, LORA_RANK, Measure

PEER = "tools.benchmark.transformers_side"


def prepare_hlx(hlx: Hlx, name: str) -> list[Measure]:
    """Gives the 16-bit side and the 8-bit one."""
    workload, folder = FINE_TUNING[name], hlx.folder / name
    folder.mkdir()
    flags: list[object] = ["--no-generate", "--target", "coopmat2"]
    if workload.trains_adapters:
        model = folder
        (folder / "config.json").write_text(json.dumps(workload.config))
        flags += ["--lora", LORA_RANK, "--dim", f"batch={workload.batch}", "--dim", f"sequence={workload.length}"]
    else:
        model = folder / "model.onnx"
        in_own_process(PEER, "prepare_export", name, model)()
    return [hlx.bench(hlx.compile(f"{name}.{kind}", model, *flags, "--matmul", kind)) for kind in ("auto", "int8")]


def main() -> None:
    parser = argparse.ArgumentParser("python -m tools.benchmark.fine_tuning", description=__doc__)
    parser.add_argument("models", nargs="+", choices=FINE_TUNING)
    parser.add_argument("--seconds", type=float, default=1.0, help="how long each side is timed")
    parser.add_argument("--output", type=Path, default=Path("build/benchmark"), help="the folder for the results")
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(2 * len(arguments.models)) as pool:
        hlx, names = Hlx(Path(folder), arguments.seconds), arguments.models
        pending = pool.map(lambda name: in_own_process(PEER, "prepare_step", name, arguments.seconds), names)
        own, peers = list(pool.map(lambda name: prepare_hlx(hlx, name), names)), list(pending)
        results: report.Results = {name: {"peer": measure()} for name, measure in zip(names, peers, strict=True)}
        for name, (in_floats, in_integers) in zip(names, own, strict=True):
            results[name] |= {"hlx": in_floats(), "int8": in_integers()}
    (arguments.output / "fine-tuning.json").write_text(json.dumps(results, indent=1))
    print(report.fine_tuning_table(results))


if __name__ == "__main__":
    main()
