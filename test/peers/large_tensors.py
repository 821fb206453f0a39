"""Trains with logits of more than 4 GiB, on a GPU with 24 GB: `python3 test/peers/large_tensors.py [TARGET...]`.

A batch that repeats one example has that example's losses, so a small plan is the reference.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

SPEC = (
    "{layers: 1, width: 64, vocabulary: 50257, attention: {heads: 1}, training: {sequence: 1024, learning_rate: 0.01}}"
)


def losses(folder, target, batch):
    spec, plan, data = folder / "model.yaml", folder / "plan.hlx", folder / "batch.safetensors"
    spec.write_text(SPEC)
    tokens = np.tile(np.random.default_rng(0).integers(50257, size=(2, 1, 1024)), (1, batch, 1))
    save_file({"input_ids": tokens[0], "labels": tokens[1]}, data)
    commands = [
        ["hlxc", spec, "-o", plan, "--no-generate", "--target", target, "--dim", f"batch={batch}"],
        ["hlx-run", plan, "--bench", "--json", "--seconds", "0.5", "--input", data],
    ]
    output = [subprocess.run(command, check=True, capture_output=True).stdout for command in commands][-1]
    return np.array(json.loads(output)["first_losses"][:3])


with tempfile.TemporaryDirectory() as scratch:
    for name in sys.argv[1:] or ["portable", "coopmat"]:
        large, small = losses(Path(scratch), name, 48), losses(Path(scratch), name, 1)
        print(name, large, small)
        np.testing.assert_allclose(large, small, rtol=2e-3)
