"""Frozen weights in few bits: training on them, the file that plans share, and weights that stay in host memory."""

import json
import re
import shutil

import numpy as np
from harness import ToolTest, load_tensors, run, save_tensors

SPEC = """
layers: 1
width: 256
vocabulary: 260
norm: rms
positions: rotary
bias: false
attention: {heads: 4}
mlp: {width: 96, activation: swiglu}
training: {batch: 1, sequence: 8, learning_rate: 1e-2}
"""


class QuantisedTest(ToolTest):
    def setUp(self):
        super().setUp()
        self.spec = self.write("model.yaml", SPEC)
        self.text = self.write("text.txt", "the quick brown fox jumps over the lazy dog. " * 20)
        self.plan = self.folder / "plan.hlx"

    def compile(self, *flags, plan=None):
        quick = ["--target", "portable", "--no-generate", "--optimizer", "adamw"]
        return run("hlxc", self.spec, "-o", plan or self.plan, *quick, *flags).stderr

    def save_base(self):
        """Random weights, under the names of an untrained checkpoint."""
        self.compile()
        trained = self.train("drawn", "--steps", 1)[0]
        weights = {name: value for name, value in trained.items() if not name.startswith(("moment", "$"))}
        return save_tensors(self.folder / "base.safetensors", weights)

    def train(self, name, *flags, env=None):
        checkpoint = self.folder / f"{name}.safetensors"
        log = run("hlx-run", self.plan, "--train", "--data", self.text, "--checkpoint", checkpoint, *flags, env=env)
        return load_tensors(checkpoint), log.stderr

    def logits(self, *flags):
        tokens = save_tensors(self.folder / "in.safetensors", {"input_ids": np.arange(8).reshape(1, 8) * 31})
        run("hlx-run", self.plan, "--input", tokens, "--output", self.folder / "out.safetensors", *flags)
        return load_tensors(self.folder / "out.safetensors")["logits"]

    def assert_same_bits(self, first, second):
        self.assertEqual(first.keys(), second.keys())
        for name in first:
            np.testing.assert_array_equal(first[name], second[name], name)

    def test_finer_encodings_come_nearer(self):
        base = ["--weights", self.save_base(), "--loss", "none"]
        self.compile(*base)
        exact, errors = self.logits(), []
        for encoding in ("bf16", "q8_0", "q6_k", "q4_k"):
            said = self.compile(*base, "--weight-type", encoding)
            self.assertEqual("1 weight is stored as q8_0" in said, encoding.endswith("_k"), said)
            errors.append(np.linalg.norm(self.logits() - exact) / np.linalg.norm(exact))
        self.assertEqual(errors, sorted(errors))
        # Four bits leave each weight about 7% off.
        self.assertLess(errors[-1], 0.2)

    def test_only_frozen_weights_are_encoded(self):
        self.assert_refused(
            ["hlxc", self.spec, "-o", self.plan, "--weight-type", "q4_k", "--freeze", "*norm*"], "frozen matrices"
        )

    def test_training_resumes_exactly_on_a_drawn_base(self):
        self.compile("--lora", 2, "--weight-type", "q4_0")
        whole = self.train("whole", "--steps", 3)[0]
        self.train("half", "--steps", 2)
        self.assert_same_bits(self.train("rest", "--steps", 3, "--resume", self.folder / "half.safetensors")[0], whole)

    def test_weights_in_host_memory_give_the_same_bits(self):
        self.compile("--weights", self.save_base(), "--lora", 2, "--weight-type", "q4_k")
        on_device, log = self.train("device", "--steps", 2)
        self.assertNotIn("host memory", log)
        needed = json.loads(run("hlx-run", self.plan, "--info", "--json").stdout)["targets"]["portable"]["device_bytes"]
        on_host, log = self.train("host", "--steps", 2, env={"HLX_MAX_MEMORY": needed - 100_000})
        self.assertRegex(log, r"KiB of frozen weights stay in host memory")
        self.assert_same_bits(on_host, on_device)
        command = ["hlx-run", self.plan, "--train", "--data", self.text, "--no-checkpoint"]
        self.assert_refused(command, "even with", "--recompute", "--dim", env={"HLX_MAX_MEMORY": 1000})

    def test_prepared_weights_may_stay_in_host_memory(self):
        self.compile("--lora", 2, "--matmul", "int8")
        on_device = self.train("device", "--steps", 2)[0]
        info = json.loads(run("hlx-run", self.plan, "--info", "--json").stdout)["targets"]["portable"]
        self.assertFalse([name for name in info["entries"] if name.startswith("prepare.")])
        on_host, log = self.train("host", "--steps", 2, env={"HLX_MAX_MEMORY": info["device_bytes"] - 800_000})
        self.assertIn("stay in host memory", log)
        self.assert_same_bits(on_host, on_device)

    def test_prepared_weights_follow_the_values_given(self):
        base, flags = self.save_base(), ["--loss", "none", "--weight-type", "f32", "--matmul", "int8"]
        self.compile("--weights", base, *flags)
        stored = self.logits()
        self.compile(*flags)
        np.testing.assert_array_equal(self.logits("--weights", base), stored)

    def test_prepared_weights_take_the_place_of_their_originals(self):
        wide = SPEC.replace("width: 256", "width: 2048").replace("layers: 1", "layers: 4")
        self.spec, needed = self.write("wide.yaml", wide.replace("heads: 4", "heads: 32")), {}
        for matmul in "auto", "int8":
            self.compile("--lora", 2, "--weight-type", "bf16", "--matmul", matmul)
            info = json.loads(run("hlx-run", self.plan, "--info", "--json").stdout)
            needed[matmul] = info["targets"]["portable"]["device_bytes"]
        self.assertLess(needed["int8"], 1.1 * needed["auto"])

    def test_adapters_stay_beside_a_quantised_base(self):
        base = ["--weights", self.save_base(), "--weight-type", "q4_0"]
        self.compile(*base, "--lora", 2, "--lora-alpha", 8)
        self.train("tuned", "--steps", 3)
        before, after = self.logits(), self.logits("--weights", self.folder / "tuned.safetensors")
        self.assertGreater(np.abs(after - before).max(), 0.1)
        self.compile(*base, "--weights", self.folder / "tuned.safetensors", "--loss", "none")
        np.testing.assert_allclose(self.logits(), after, atol=1e-5)

    def test_plans_share_their_weights(self):
        flags = ["--weights", self.save_base(), "--loss", "none", "--weight-type", "q8_0"]
        self.compile(*flags)
        expected, size_with_weights = self.logits(), self.plan.stat().st_size
        self.assertEqual(list(self.folder.glob("*.hlxw")), [])

        said = self.compile(*flags, "--share-weights", "--dim", "batch=3", plan=self.folder / "other.hlx")
        [weights] = self.folder.glob("weights-*.hlxw")
        self.assertIn(f"wrote {weights}", said)
        written = weights.stat()
        self.assertIn(f"shares {weights}", self.compile(*flags, "--share-weights"))
        self.assertEqual(weights.stat().st_mtime_ns, written.st_mtime_ns)
        self.assertAlmostEqual((size_with_weights - self.plan.stat().st_size) / written.st_size, 1, delta=0.05)
        np.testing.assert_array_equal(self.logits(), expected)

        damaged = bytearray(weights.read_bytes())
        damaged[len(damaged) // 2] ^= 1
        weights.write_bytes(damaged)
        self.assert_refused(["hlx-run", self.plan, "--info"], weights.name, "damaged")
        self.assertIn(f"wrote {weights}", self.compile(*flags, "--share-weights"))
        np.testing.assert_array_equal(self.logits(), expected)

        (self.folder / "elsewhere").mkdir()
        self.assert_refused(["hlx-run", shutil.copy(self.plan, self.folder / "elsewhere"), "--info"], weights.name)
        self.assert_refused(["hlx-run", weights, "--info"], "holds only weights")
        self.compile(*flags[:-1], "q4_0", "--share-weights")
        self.assertEqual(len(list(self.folder.glob("weights-*.hlxw"))), 2)

    def test_a_chunked_loss_stores_no_whole_logits(self):
        self.spec.write_text(SPEC.replace("vocabulary: 260", "vocabulary: 100000"))
        said = self.compile("--lora", 2, "--weight-type", "q4_0", "--dim", "batch=256")
        mebibytes = float(re.search(r"([\d.]+) MiB of device memory", said)[1])
        self.assertLess(mebibytes, 2048 * 100000 * 4 / 2**20 / 2)
