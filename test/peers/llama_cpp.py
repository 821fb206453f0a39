"""Runs llama.cpp's programs, for the checks that compare HLX with it."""

import argparse
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np


def add_llama_argument(parser: argparse.ArgumentParser) -> None:
    found = shutil.which("llama-quantize")
    folder = Path(found).parent if found else None
    parser.add_argument("--llama", type=Path, default=folder, required=not found, help="the folder of its programs")


class LlamaCpp:
    def __init__(self, programs: Path, scratch: Path) -> None:
        self.programs, self.scratch = programs, scratch

    def tool(self, name: str, *words: object) -> subprocess.CompletedProcess[str]:
        command = [str(self.programs / f"llama-{name}"), *map(str, words)]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", stdin=subprocess.DEVNULL)
        if done.returncode:
            sys.exit(f"{' '.join(command)} failed:\n{done.stderr[-3000:]}")
        return done

    def quantize(self, model: Path, kind: str, *flags: object) -> Path:
        output = self.scratch / "by-llama.gguf"
        self.tool("quantize", *flags, model, output, kind)
        return output

    def tokenize(self, model: Path, text: str) -> list[int]:
        path = self.scratch / "prompt.txt"
        path.write_text(text)
        printed = self.tool("tokenize", "-m", model, "-f", path, "--ids", "--no-escape", "--log-disable").stdout
        return [int(digits) for digits in re.findall(r"\d+", printed)]

    def last_logits(self, model: Path, prompt: str, *flags: object) -> np.ndarray:
        folder = self.scratch / "logits"
        exact = ["--cache-type-k", "f32", "--cache-type-v", "f32", "--flash-attn", "off"]
        self.tool("debug", "-m", model, "-p", prompt, "--save-logits", "--logits-output-dir", folder, *exact, *flags)
        return np.fromfile(folder / f"llamacpp-{model.stem}.bin", np.float32)

    def perplexity(self, model: Path, text: Path, context: int, chunks: int) -> float:
        """Each chunk of `context` tokens is scored on those after its middle."""
        done = self.tool(
            "perplexity", "-m", model, "-f", text, "-c", context, "-b", 512, "--chunks", chunks, "--no-warmup"
        )
        [figure] = re.findall(r"Final estimate: PPL = ([\d.]+)", done.stdout + done.stderr)
        return float(figure)

    def greedy(self, model: Path, prompt: str, count: int, *flags: object) -> str:
        plain = ["-no-cnv", "--no-display-prompt", "--no-warmup", "--temp", 0, "-c", 256]
        return self.tool("completion", "-m", model, "-p", prompt, "-n", count, *plain, *flags).stdout
