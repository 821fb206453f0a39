"""Stopping, resuming and failing."""

import resource
import signal
import time

import numpy as np
from harness import load_metadata, run, save_tensors
from training import TrainingTest, compiled, step_of

RECIPE = "--dropout 0.1 --warmup 2 --schedule cosine --decay-steps 9 --clip 1 --weight-decay 0.1 --accumulate 2"
WEIGHTS = ", ".join(str(i / 256) for i in range(256))
LINEAR = f"""
<ir_version: 9, opset_import: ["": 17]>
linear (float[16,16] x) => (float[16,16] y) <float[16,16] w = {{{WEIGHTS}}}, float[16] b = {{{"1, " * 15}2}}> {{
  product = MatMul(x, w)
  y = Add(product, b)
}}
"""


class LinearTest(TrainingTest):
    """With a model whose bias is frozen."""

    def setUp(self):
        super().setUp()
        self.plan = self.compile(LINEAR)
        self.x = np.random.default_rng(0).normal(size=(16, 16)).astype(np.float32)
        save_tensors(self.folder / "xy.safetensors", {"x": self.x, "labels": self.x})

    def compile(self, model):
        return compiled("--loss", "mse", "--freeze", "b", model=model, suffix=".onnxtxt", target="portable,coopmat")

    def test_a_run_moves_between_targets(self):
        self.train("whole", "--data xy.safetensors --lr 0.02 --steps 6 --target portable", self.plan)
        self.train("moved", "--data xy.safetensors --lr 0.02 --steps 2 --target portable", self.plan)
        self.train("moved", "--resume moved.safetensors --steps 4 --target coopmat", self.plan)
        self.train("moved", "--resume moved.safetensors --steps 6 --target portable", self.plan)
        # f16 has 11 bits.
        np.testing.assert_allclose(self.metrics("moved", "loss"), self.metrics("whole", "loss"), rtol=2e-3)
        self.assertEqual([(scale or 1) > 1 for scale in self.metrics("moved", "loss_scale")], [0, 0, 1, 1, 0, 0])

    def test_an_overflow_only_skips_the_step(self):
        save_tensors(self.folder / "steep.safetensors", {"x": self.x, "labels": 1000 * self.x})
        done = self.train("a", "--data steep.safetensors --steps 20 --lr 1 --target coopmat", self.plan)
        skipped = self.metrics("a", "skipped").count(True)
        self.assertTrue(0 < skipped < 20)
        self.assertIn(f"{skipped} of 20 steps skipped", done.stdout)
        self.assertEqual(self.tensors("a")["$optimizer"][0], 20 - skipped)
        self.assertLess(self.metrics("a", "loss")[-1], self.metrics("a", "loss")[0])

    def test_frozen_weights_are_saved_or_else_checked(self):
        save_tensors(self.folder / "base", {"w": self.x, "b": self.x[0]})
        self.train("whole", "--data xy.safetensors --weights base --steps 3", self.plan)
        self.train("parts", "--data xy.safetensors --weights base --steps 1", self.plan)
        self.train("parts", "--resume parts.safetensors --steps 3", self.plan)
        self.assert_same_bits("parts", "whole")
        np.testing.assert_array_equal(self.tensors("parts")["b"], self.x[0])

        self.train("small", "--data xy.safetensors --steps 1", self.plan)
        self.assertNotIn("b", self.tensors("small"))
        other = self.compile(LINEAR.replace("1, 2}", "1, 3}"))
        self.refused("a", "--resume small.safetensors", "another model", "'b'", plan=other)
        self.refused("a", "--data xy.safetensors --weights small.safetensors", "another model", "'b'", plan=other)
        one_batch = ["--weights", "small.safetensors", "--input", "xy.safetensors", "--output", "y.safetensors"]
        self.assert_refused(["hlx-run", other, *one_batch], "another model", "'b'", cwd=self.folder)
        run("hlx-run", self.plan, *one_batch, cwd=self.folder)

    def test_outputs_that_overflow_f16_are_an_error(self):
        save_tensors(self.folder / "huge.safetensors", {"x": 1e6 * self.x})
        one_batch = ["hlx-run", self.plan, "--input", "huge.safetensors", "--output", "y.safetensors", "--target"]
        self.assert_refused([*one_batch, "coopmat"], "not finite", "portable", cwd=self.folder)
        self.assertFalse((self.folder / "y.safetensors").exists())
        run(*one_batch, "portable", cwd=self.folder)


class ResumeTest(TrainingTest):
    def test_resuming_gives_the_bits_of_an_unbroken_run(self):
        for data in ["text.txt", "records.jsonl"]:
            self.train("whole", f"--data {data} {RECIPE} --seed 7 --steps 9")
            self.train("parts", f"--data {data} {RECIPE} --seed 7 --steps 4")
            with (self.folder / "parts.metrics").open("a") as metrics:
                metrics.write('{"step": 5, "loss": 1}\n{"step": 6, "lo')
            self.train("parts", "--resume parts.safetensors --steps 9")
            self.assertEqual(self.checkpoint("parts").read_bytes(), self.checkpoint("whole").read_bytes())
            self.assertEqual(self.metrics("parts", "loss"), self.metrics("whole", "loss"))
        self.train("other", f"--data records.jsonl {RECIPE} --seed 8 --steps 1")
        self.assertNotEqual(self.metrics("other", "loss")[0], self.metrics("whole", "loss")[0])

    def test_signals_leave_a_checkpoint_that_resumes_exactly(self):
        for number in [signal.SIGINT, signal.SIGTERM, signal.SIGKILL]:
            name = number.name
            every = 1 if number == signal.SIGKILL else 7
            process = self.start(name, f"--data text.txt {RECIPE} --steps 1000000 --checkpoint-every {every}")
            time.sleep(0.05)
            process.send_signal(number)
            self.assertEqual(process.wait(600), -number if number == signal.SIGKILL else 0, self.log(name))
            step = step_of(self.checkpoint(name))
            if number != signal.SIGKILL:
                self.assertIn(f"stopped at step {step} ", self.log(name))
            self.train(name, f"--resume {name}.safetensors --steps {step + 2}")
            self.assertEqual(self.metrics(name, "step"), list(range(1, step + 3)))
            self.train("whole", f"--data text.txt {RECIPE} --steps {step + 2}")
            self.assert_same_bits(name, "whole")


class FailureTest(TrainingTest):
    def test_a_failed_run_leaves_the_good_checkpoint(self):
        self.train("a", "--data text.txt --steps 2")
        good = self.checkpoint("a").read_bytes()
        diverge = "--resume a.safetensors --optimizer sgd --lr 1e30"
        for flags in ["--steps 3", "--steps 9", "--steps 9 --checkpoint-every 1"]:
            self.refused("a", f"{diverge} {flags}", "not finite", "still holds step 2")
        self.assertEqual(self.checkpoint("a").read_bytes(), good)

    def test_a_full_disk_leaves_the_last_checkpoint(self):
        process = self.start("a", "--data text.txt --steps 1000000 --checkpoint-every 5")
        limit = self.checkpoint("a").stat().st_size // 2
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (limit, limit))
        self.assertEqual(process.wait(600), 1)
        step = step_of(self.checkpoint("a"))
        self.assertRegex(self.log("a"), f"cannot write .* still holds step {step}\n")
        self.assertEqual(list(self.folder.glob(".*")), [])
        self.train("a", f"--resume a.safetensors --steps {step + 1}")

    def test_foreign_and_damaged_checkpoints_are_refused(self):
        self.train("a", "--data text.txt --steps 1")
        tensors, metadata = self.tensors("a"), load_metadata(self.checkpoint("a"))
        name = "tokens.weight"
        without = {key: value for key, value in tensors.items() if key != name}
        cases = [
            ({**tensors, name: tensors[name].T}, metadata, ["another model", name, "[260, 16]", "[16, 260]"]),
            (without, metadata, ["another model", name]),
            ({**tensors, "extra": tensors[name]}, metadata, ["another model", "'extra'"]),
            ({**tensors, name: tensors[name] + 1}, metadata, ["damaged", name]),
            (tensors, {**metadata, "hlx.step": "2"}, ["damaged"]),
            (tensors, {**metadata, "hlx.checkpoint": "2"}, ["version 2"]),
            (tensors, None, ["--weights"]),
        ]
        for changed, changed_metadata, causes in cases:
            save_tensors(self.checkpoint("bad"), changed, changed_metadata)
            self.refused("b", "--resume bad.safetensors", *causes)
        self.write("bad.safetensors", self.checkpoint("a").read_bytes()[:-1])
        self.refused("b", "--resume bad.safetensors", "bad.safetensors")
        self.assertFalse(self.checkpoint("b").exists())
