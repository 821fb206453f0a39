"""Measures LoRA on a quantised model of a real size: compiling, device memory, the step, and weights on the host.

python3 test/peers/quantised_memory.py llama-3-8b

The model is a GGUF of random blocks. It needs NumPy, Linux, nvidia-smi for the driver's count, and about 25 GB of disk.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

GIB = 2**30
LORA = ["--lora", 16, "--recompute", "--no-generate", "--dim", "sequence=2048"]


def heap_bytes(pid):
    """Leaves out mapped files."""
    found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 if found else 0


def gpu_bytes(_pid=None):
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return int(subprocess.check_output(query).split()[0]) * 2**20


def run(*command, watch=None, **variables):
    """Returns the output, the seconds, and the peak of `watch`."""
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as output:
        environment = os.environ | {name: str(value) for name, value in variables.items()}
        process = subprocess.Popen([str(word) for word in command], stdout=output, stderr=output, env=environment)
        while process.poll() is None:
            peak = max(peak, watch(process.pid) if watch else 0)
            time.sleep(0.02)
        output.seek(0)
        text = output.read()
    if process.returncode:
        sys.exit(f"{' '.join(process.args)} failed:\n{text}")
    return text, time.perf_counter() - start, peak


def compile_plan(title, model, plan, *flags, batch=1):
    text, seconds, heap = run("hlxc", model, "-o", plan, *LORA, "--dim", f"batch={batch}", *flags, watch=heap_bytes)
    planned = ", ".join(" ".join(row) for row in re.findall(r"(\w+) +\S+ dispatches a step, (\S+ GiB)", text))
    print(f"{title}: compiled in {seconds:.1f} s and {heap / GIB:.2f} GiB; planned {planned}", flush=True)


def time_step(title, plan, **variables):
    idle = gpu_bytes()
    text, _, peak = run("hlx-run", plan, "--bench", "--json", "--seconds", 2, watch=gpu_bytes, **variables)
    result = json.loads(text[text.index("{") :])
    memory = f"{result['device_bytes'] / GIB:.2f} GiB, and {(peak - idle) / GIB:.2f} GiB by the driver's count"
    print(f"{title}: {result['step_ms']:.1f} ms a step in {memory}", flush=True)


def train_two_steps(plan, folder, **variables):
    """Returns the bytes of the checkpoint's tensors."""
    text, checkpoint = folder / "text.txt", folder / "run.safetensors"
    text.write_text("".join(f"Line {number} of a short text.\n" for number in range(2000)))
    checkpoint.unlink(missing_ok=True)
    log = run("hlx-run", plan, "--train", "--data", text, "--steps", 2, "--checkpoint", checkpoint, **variables)[0]
    print(re.search(r"Running on .*", log)[0])
    contents = checkpoint.read_bytes()
    return contents[8 + int.from_bytes(contents[:8], "little") :]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("shape", help="as random_gguf.py takes it")
    parser.add_argument("--host-limit", type=float, default=5, help="GiB of device memory for the last runs")
    parser.add_argument("--quick", action="store_true", help="only the quantised step")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model, plan, wide = folder / "model.gguf", folder / "plan.hlx", folder / "wide.hlx"
        run(sys.executable, Path(__file__).with_name("random_gguf.py"), arguments.shape, model)
        compile_plan("Q4_K", model, plan)
        compile_plan("Again, for a batch of 2", model, folder / "other.hlx", batch=2)
        time_step("Q4_K", plan)
        if arguments.quick:
            return
        compile_plan("bf16", model, wide, "--weight-type", "bf16", "--target", "coopmat2")
        time_step("bf16", wide)
        limit = {"HLX_MAX_MEMORY": int(arguments.host_limit * GIB)}
        time_step(f"Q4_K in {arguments.host_limit} GiB", plan, **limit)
        if train_two_steps(plan, folder) != train_two_steps(plan, folder, **limit):
            sys.exit("weights in host memory gave other bits")
        print("Weights in host memory gave the same bits")


if __name__ == "__main__":
    main()
