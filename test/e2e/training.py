"""What the tests of `hlx-run --train` share: a tiny model, its data, and ways to read a run's files."""

import functools
import json
import re
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import ToolTest, environment, load_metadata, load_tensors, run

# As few distinct kernels as can be, since compiling them is most of a test's time on lavapipe.
SPEC = """
layers: 1
width: 16
bias: false
norm: rms
positions: none
attention: {kind: value_output}
mlp: {width: 16, activation: relu}
training: {batch: 2, sequence: 8, learning_rate: 1e-2}
"""
TEXT = "the quick brown fox jumps over the lazy dog. " * 8
# Their counts of ignored labels all differ from their neighbours'.
RECORDS = "".join(json.dumps({"prompt": "abcde"[: i % 5 + 1], "completion": "xyz"[: i % 3]}) + "\n" for i in range(13))

_plans = tempfile.TemporaryDirectory()


@functools.cache
def compiled(*flags, model=SPEC, suffix=".yaml", target="portable"):
    folder = Path(tempfile.mkdtemp(dir=_plans.name))
    (folder / f"model{suffix}").write_text(model)
    run("hlxc", folder / f"model{suffix}", "-o", folder / "plan.hlx", "--target", target, *flags)
    return folder / "plan.hlx"


def step_of(checkpoint):
    return int(load_metadata(checkpoint)["hlx.step"])


class TrainingTest(ToolTest):
    """Commands run in the test's folder, which holds `text.txt` and `records.jsonl`."""

    def setUp(self):
        super().setUp()
        self.write("text.txt", TEXT)
        self.write("records.jsonl", RECORDS)

    def command(self, name, flags, plan=None):
        """The run writes NAME.safetensors and NAME.metrics."""
        outputs = ["--checkpoint", f"{name}.safetensors", "--metrics", f"{name}.metrics"]
        return ["hlx-run", plan or compiled(), "--train", *outputs, *flags.split()]

    def train(self, name, flags, plan=None, launcher=(), **options):
        return run(*launcher, *self.command(name, flags, plan), cwd=self.folder, **options)

    def refused(self, name, flags, *causes, plan=None, **options):
        self.assert_refused(self.command(name, flags, plan), *causes, cwd=self.folder, **options)

    def start(self, name, flags, plan=None, until_step=None):
        """Returns the process once it has saved a checkpoint, or logged `until_step`."""
        command = [str(word) for word in self.command(name, flags, plan)]
        log = self.enterContext((self.folder / f"{name}.log").open("w"))
        process = subprocess.Popen(command, cwd=self.folder, env=environment(), stdout=log, stderr=log)
        self.addCleanup(process.wait)
        self.addCleanup(process.terminate)
        if until_step:
            self.wait_for_step(name, process, until_step)
        else:
            self.wait_until(name, process, self.checkpoint(name).exists)
        return process

    def wait_until(self, name, process, condition):
        deadline = time.monotonic() + 600
        while not condition():
            self.assertIsNone(process.poll(), self.log(name))
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)

    def wait_for_step(self, name, process, step):
        self.wait_until(name, process, lambda: self.last_logged_step(name) >= step)

    def last_logged_step(self, name):
        return max(map(int, re.findall(r"step (\d+)\S* +loss", self.log(name))), default=0)

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def checkpoint(self, name):
        return self.folder / f"{name}.safetensors"

    def tensors(self, name):
        return load_tensors(self.checkpoint(name))

    def metrics(self, name, key):
        lines = (self.folder / f"{name}.metrics").read_text().splitlines()
        return [json.loads(line).get(key) for line in lines]

    def assert_same_bits(self, first, second):
        bits = [{key: value.tobytes() for key, value in self.tensors(name).items()} for name in (first, second)]
        self.assertEqual(bits[0].keys(), bits[1].keys())
        self.assertEqual([key for key in bits[0] if bits[0][key] != bits[1][key]], [])

    def assert_same_to_rounding(self, first, second):
        """For SGD, which does not magnify the rounding of tiny gradients as Adam does. Sums differ in their order."""
        for key in ["loss", "grad_norm"]:
            np.testing.assert_allclose(self.metrics(first, key), self.metrics(second, key), rtol=1e-5, err_msg=key)
        expected = self.tensors(second)
        for key, value in self.tensors(first).items():
            if not key.startswith("moment2."):
                np.testing.assert_allclose(value, expected[key], rtol=1e-5, atol=1e-6, err_msg=key)
