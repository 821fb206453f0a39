"""HLX on each workload, through its command line. `prepare_*` compiles and returns the function that measures."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from tools.benchmark.workloads import DECODED_TOKENS, DECODING, TOP_K_COLUMNS, TOP_K_ROWS, TRAINING, Measure

MODELS = Path(__file__).resolve().parents[2] / "models"


def call(*command: object) -> str:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout


@dataclass(frozen=True)
class Hlx:
    folder: Path
    seconds: float

    def compile(self, name: str, model: Path, *flags: object) -> Path:
        plan = self.folder / f"{name}.hlx"
        call("hlxc", model, "-o", plan, *flags)
        return plan

    def bench(self, plan: Path, *flags: object) -> Measure:
        return lambda: json.loads(call("hlx-run", plan, "--bench", "--json", "--seconds", self.seconds, *flags))

    def prepare_training(self, name: str, variant: str, *flags: object) -> Measure:
        plan = self.compile(f"{name}.{variant}", MODELS / TRAINING[name].spec, "--no-generate", *flags)
        start = ("--weights", self.folder / f"{name}.weights", "--input", self.folder / f"{name}.batch")
        return self.bench(plan, "--dropout", 0, *start)

    def prepare_top_k(self) -> Measure:
        sizes = ("--dim", f"rows={TOP_K_ROWS}", "--dim", f"vocab={TOP_K_COLUMNS}")
        return self.bench(self.compile("topk", MODELS / "softmax-topk.onnx", "--loss", "none", *sizes))

    def prepare_decoding(self, name: str) -> Measure:
        spec = self.folder / f"{name}.yaml"
        spec.write_text(DECODING[name][0])
        narrow = ("--loss", "none", "--weight-type", "f16", "--kv-cache", "f16")
        plan = self.compile(name, spec, *narrow, "--dim", "batch=1", "--dim", "sequence=16")
        flags = ("--temperature", 0, "--ignore-end", "--max-tokens", DECODED_TOKENS, "--json")
        return lambda: json.loads(call("hlx-run", plan, "--generate", "Hello", *flags))
