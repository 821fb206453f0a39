"""Measures the trainer's host memory over 10,000 steps, and its start on corpora of 10 MB and 100 MB. Needs Linux.

tools/dev exec python3 tools/scripts/training_memory.py TEXT_FILE TOKENIZER_JSON
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

SPEC = """
layers: 1
width: 16
vocabulary: {vocabulary}
attention: {{kind: value_output}}
training: {{batch: 2, sequence: 8}}
"""


def compile_plan(folder: Path, name: str, vocabulary: int, *flags: str) -> Path:
    (folder / "model.yaml").write_text(SPEC.format(vocabulary=vocabulary))
    command = ["hlxc", str(folder / "model.yaml"), "-o", str(folder / name), "--target", "portable", *flags]
    subprocess.run(command, check=True, capture_output=True)
    return folder / name


def heap_mib(pid: int) -> float:
    """Leaves out mapped files, whose pages the system takes back when it needs them."""
    found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def long_run(folder: Path, text: Path) -> None:
    flags = "--steps 10100 --log-every 1000 --val-split 0.1 --val-batches 4 --val-every 300 --checkpoint-every 700"
    files = "--checkpoint run.safetensors --metrics run.jsonl --loss-curve run.svg"
    plan = compile_plan(folder, "bytes.hlx", 260)
    command = ["hlx-run", str(plan), "--train", "--data", str(text), *flags.split(), *files.split()]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
        for line in process.stderr or []:
            if step := re.match(r"step (\d+000)/\d+  loss", line):
                print(f"step {step[1]:>5}: {heap_mib(process.pid):.1f} MiB")
    if process.returncode != 0:
        raise SystemExit("the long run failed")


def start(plan: Path, data: Path, cache: Path) -> str:
    """Runs no step. Gives the time, and the peak of the memory as sampled."""
    command = ["hlx-run", str(plan), "--train", "--data", str(data), "--steps", "0", "--no-checkpoint"]
    variables = {**os.environ, "HLX_CACHE_DIR": str(cache)}
    begin, peak = time.perf_counter(), 0.0
    with subprocess.Popen(command, env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, heap_mib(process.pid))
            time.sleep(0.01)
    if process.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed")
    return f"{time.perf_counter() - begin:5.2f} s {peak:4.0f} MiB"


def corpora(folder: Path, text: Path, tokenizer: Path) -> None:
    definition = json.loads(tokenizer.read_text("utf-8"))
    vocabulary = len(definition["model"]["vocab"]) + len(definition["added_tokens"])
    plan = compile_plan(folder, "bpe.hlx", vocabulary, "--tokenizer", str(tokenizer))
    plain = text.read_text("utf-8")
    records = "".join(json.dumps({"text": paragraph}) + "\n" for paragraph in plain.split("\n\n"))
    for suffix, contents in [(".txt", plain), (".jsonl", records)]:
        for megabytes in [10, 100]:
            data = folder / f"corpus{suffix}"
            data.write_text(contents * round(megabytes * 1e6 / len(contents)), "utf-8")
            first, again = (start(plan, data, folder / "cache") for _ in range(2))
            print(f"{suffix:6} {data.stat().st_size / 1e6:3.0f} MB: first {first}, cached {again}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("text", type=Path)
    parser.add_argument("tokenizer", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        long_run(Path(folder), arguments.text.resolve())
        corpora(Path(folder), arguments.text, arguments.tokenizer)


if __name__ == "__main__":
    main()
