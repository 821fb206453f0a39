#!/usr/bin/env python3
"""Trains one model on running text, and on records of 30 to 600 tokens with and without packing.

It prints the real tokens a second of each. It needs hlxc and hlx-run on the PATH.
"""

import argparse
import json
import random
import statistics
import subprocess
import tempfile
from pathlib import Path

SPEC = """{layers: 12, width: 1024, norm: rms, positions: rotary, bias: false, attention: {heads: 16, kv_heads: 4},
mlp: {width: 2816, activation: swiglu}, training: {batch: 4, sequence: 2048}}"""
RECORDS, STEPS = 4000, 60


def call(*command: object) -> str:
    return subprocess.run([str(word) for word in command], capture_output=True, text=True, check=True).stderr


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="ASCII, since the model reads a byte as a token")
    path = parser.parse_args().text
    text, chance = path.read_text(), random.Random(0)
    with tempfile.TemporaryDirectory() as name:
        spec, plan, records, metrics = (Path(name, file) for file in ("m.yaml", "m.hlx", "records.jsonl", "metrics"))
        spec.write_text(SPEC)
        starts = (chance.randrange(len(text) - 600) for _ in range(RECORDS))
        records.write_text(
            "".join(json.dumps({"text": text[at : at + chance.randint(30, 600)]}) + "\n" for at in starts)
        )
        call("hlxc", spec, "-o", plan, "--no-generate")
        for title, flags in {
            "running text": [path],
            "packed": [records],
            "unpacked": [records, "--no-packing"],
        }.items():
            log = call(
                "hlx-run", plan, "--train", "--no-checkpoint", "--steps", STEPS, "--metrics", metrics, "--data", *flags
            )
            speeds = [json.loads(line)["tokens_per_s"] for line in metrics.read_text().splitlines()[STEPS // 2 :]]
            data = next(line for line in log.splitlines() if line.startswith("data: "))
            print(f"{title}: {statistics.median(speeds):,.0f} tokens/s; {data}")


if __name__ == "__main__":
    main()
