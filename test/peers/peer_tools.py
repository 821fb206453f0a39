"""What the comparisons of language models share: the command line, running the tools, and the verdicts."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

ROOT = Path(__file__).resolve().parents[2]
PROMPTS = ["The capital of France is", "Once upon a time", "def fibonacci(n):", "In 1969, two astronauts"]
NEW_TOKENS = 20


def argument_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--bin", type=Path, default=ROOT / "build" / "bin", help="the folder of hlxc and hlx-run")
    parser.add_argument("--target", default="portable")
    parser.add_argument("--device", help="passed to hlx-run")
    return parser


def family_configs(kind):
    """The small configurations of "language_models" or "classifiers", by the name of their case."""
    table = json.loads((ROOT / "test/models/families/configs.json").read_text())
    return {name: table["common"] | options for name, options in table[kind].items()}


def model_folder(name):
    """A local path, or a model of the Hub."""
    if Path(name).exists():
        return Path(name)
    from huggingface_hub import snapshot_download

    return Path(snapshot_download(name, allow_patterns=["*.json", "*.txt", "model*.safetensors"]))


class Hlx:
    """Runs the tools on one plan at a time, in a scratch folder."""

    def __init__(self, arguments, folder):
        self.arguments, self.folder = arguments, Path(folder)
        self.plan, self.checkpoint = self.folder / "plan.hlx", self.folder / "run.safetensors"

    def tool(self, name, *words):
        done = subprocess.run([self.arguments.bin / name, *map(str, words)], capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{name} {' '.join(map(str, words))} failed:\n{done.stderr}")
        return done.stdout

    def compile(self, model, *flags, **dims):
        bindings = [word for name, size in dims.items() for word in ("--dim", f"{name}={size}")]
        self.tool("hlxc", model, "-o", self.plan, "--target", self.arguments.target, *bindings, *flags)

    def run(self, *flags):
        device = ["--device", self.arguments.device] if self.arguments.device else []
        return self.tool("hlx-run", self.plan, *device, *flags)

    def save(self, name, tensors):
        save_file({key: tensor.contiguous().clone() for key, tensor in tensors.items()}, self.folder / name)
        return self.folder / name

    def logits(self, ids, *flags):
        output = self.folder / "out.safetensors"
        self.run("--input", self.save("in.safetensors", {"input_ids": ids}), "--output", output, *flags)
        return load_file(output)["logits"].clone()

    def greedy(self, prompt, count):
        """The ids of the prompt and of its continuation."""
        flags = ["--max-tokens", count, "--temperature", 0, "--ignore-end", "--json"]
        result = json.loads(self.run("--generate", prompt, *flags))
        return result["prompt_tokens"], result["tokens"]

    def train(self, batches, *flags):
        """Takes a step on each of `[steps, batch, sequence + 1]` in turn, and returns the losses."""
        rows = batches.flatten(0, 1)
        data = self.save("data.safetensors", {"input_ids": rows[:, :-1], "labels": rows[:, 1:]})
        metrics = self.folder / "metrics.jsonl"
        for stale in (metrics, self.checkpoint):
            stale.unlink(missing_ok=True)
        recipe = ["--steps", len(batches), "--no-shuffle", "--dropout", 0, *flags]
        self.run("--train", "--data", data, "--metrics", metrics, "--checkpoint", self.checkpoint, *recipe)
        return torch.tensor([json.loads(line)["loss"] for line in metrics.read_text().splitlines()])


def train_in_torch(logits_of, optimizer, batches):
    losses = []
    for batch in batches:
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(logits_of(batch[:, :-1]).flatten(0, 1), batch[:, 1:].flatten())
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return torch.tensor(losses)


class Verdicts:
    def __init__(self):
        self.failures = 0

    def record(self, name, passed, detail):
        self.failures += not passed
        print(f"{'ok  ' if passed else 'FAIL'} {name}: {detail}", flush=True)

    def close(self, name, actual, expected, tolerance):
        """Compares relative to the largest expected value."""
        error = float((actual - expected).abs().max() / expected.abs().max())
        self.record(name, error <= tolerance, f"off by {error:.1e} of the largest value (limit {tolerance:.0e})")

    def exit(self):
        sys.exit(1 if self.failures else 0)
