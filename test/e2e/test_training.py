"""The arithmetic of a run, and what a person sees of it."""

import os
import pty
import shutil
import subprocess
from contextlib import suppress
from xml.etree import ElementTree

import numpy as np
from harness import environment, load_tensors, run, save_tensors
from training import TEXT, TrainingTest, compiled, step_of

REGRESSION = """
<ir_version: 9, opset_import: ["": 17]>
regression (float[4,2] x) => (float[4,1] y) <float[2,1] w = {0.5, -0.25}> { y = MatMul(x, w) }
"""
# Each computes its own loss: the mean distance between a weight for each token and a label.
OWN_LOSS = """
<ir_version: 9, opset_import: ["": 17]>
own (int64[2,4] input_ids, int64[2,4] labels) => (float loss)
  <float[4] table = {0.25, 1.5, 2.25, 0.75}, int64[1] axis = {1}, int64[1] zero = {0}, int64[1] first = {%d},
   int64[1] last = {%d}, int64[1] four = {4}> {
  predicted = Gather(table, input_ids)
  early = Slice(predicted, zero, last, axis)
  wanted = Cast<to = 1>(labels)
  late = Slice(wanted, first, four, axis)
  error = Sub(early, late)
  squared = Mul(error, error)
  loss = ReduceMean<keepdims = 0>(squared)
}
"""


class ArithmeticTest(TrainingTest):
    def loss_and_gradients(self, weights, text):
        """Of one batch of two consecutive windows, through --grads."""
        ids = np.frombuffer(text.encode(), np.uint8).astype(np.int64)
        labels = np.pad(ids[1:17], (0, max(0, 17 - len(ids))), constant_values=-100)
        batch = {"input_ids": np.resize(ids, 16).reshape(2, 8), "labels": labels.reshape(2, 8)}
        save_tensors(self.folder / "in", batch)
        command = ["hlx-run", compiled(), "--weights", weights, "--input", "in", "--output", "out", "--grads"]
        run(*command, cwd=self.folder)
        results = load_tensors(self.folder / "out")
        gradients = {key[5:]: value.astype(np.float64) for key, value in results.items() if key.startswith("grad.")}
        return results["loss"], gradients

    def test_each_flag_reaches_the_optimizer(self):
        adamw = "--lr 0.1 --warmup 4 --beta1 0.8 --beta2 0.7 --epsilon 1e-3 --weight-decay 0.5 --clip 0.1"
        self.train("one", f"--data text.txt --no-shuffle --steps 1 {adamw}")
        self.train("adamw", "--resume one.safetensors --steps 2")
        self.train("sgd", "--resume one.safetensors --steps 2 --optimizer sgd --momentum 0.5 --weight-decay 0 --clip 0")
        loss, gradients = self.loss_and_gradients("one.safetensors", TEXT[16:])
        norm = np.sqrt(sum(np.sum(gradient**2) for gradient in gradients.values()))
        self.assertGreater(norm, 0.1)
        for key, expected in {"step": 2, "loss": loss, "grad_norm": norm, "lr": 0.05}.items():
            np.testing.assert_allclose(self.metrics("adamw", key), [expected], rtol=1e-5)

        before, after_adamw, after_sgd = self.tensors("one"), self.tensors("adamw"), self.tensors("sgd")
        for name, gradient in gradients.items():
            clipped = gradient * 0.1 / norm
            first = (0.8 * before[f"moment1.{name}"] + 0.2 * clipped) / (1 - 0.8**2)
            second = (0.7 * before[f"moment2.{name}"] + 0.3 * clipped**2) / (1 - 0.7**2)
            decay = 0.5 * before[name] * (gradient.ndim > 1)
            expected = before[name] - 0.05 * (first / (np.sqrt(second) + 1e-3) + decay)
            np.testing.assert_allclose(after_adamw[name], expected, rtol=1e-5, atol=1e-6, err_msg=name)
            expected = before[name] - 0.05 * (0.5 * before[f"moment1.{name}"] + gradient)
            np.testing.assert_allclose(after_sgd[name], expected, rtol=1e-5, atol=1e-6, err_msg=name)

    def test_four_micro_batches_match_one_of_four_times_the_size(self):
        flags = "--data records.jsonl --steps 4 --optimizer sgd --momentum 0.9 --lr 0.1 --dropout 0.2 --clip 1"
        self.train("accumulated", f"{flags} --accumulate 4")
        self.train("whole", flags, compiled("--dim", "batch=8"))
        self.assert_same_to_rounding("accumulated", "whole")

    def test_validation_is_the_mean_over_all_labels_without_dropout(self):
        # Three windows, the last one short, so the second batch is mostly padding.
        held_out = "a lazy fox sleeps on."
        self.write("held.txt", held_out)
        self.train("a", "--data text.txt --val-data held.txt --steps 3 --val-every 2 --dropout 0.5")
        first, _ = self.loss_and_gradients("a.safetensors", held_out[:17])
        second, _ = self.loss_and_gradients("a.safetensors", held_out[16:])
        losses = self.metrics("a", "val_loss")
        self.assertEqual([loss is not None for loss in losses], [False, True, True])
        np.testing.assert_allclose(losses[-1], (16 * first + 4 * second) / 20, rtol=1e-5)

    def test_a_regression_trains_from_tensors(self):
        x = np.random.default_rng(0).normal(size=(10, 2))
        save_tensors(self.folder / "xy.safetensors", {"x": x, "labels": x @ [[2.0], [-3.0]]})
        plan = compiled("--loss", "mse", model=REGRESSION, suffix=".onnxtxt")
        self.train("a", "--data xy.safetensors --optimizer sgd --lr 0.3 --epochs 60 --val-split 0.2", plan)
        self.assertEqual(step_of(self.checkpoint("a")), 120)
        np.testing.assert_allclose(self.tensors("a")["w"], [[2], [-3]], atol=1e-3)
        self.refused("b", "--data text.txt", "text cannot feed this model", ".safetensors", plan=plan)

    def test_labels_are_shifted_once_whether_or_not_the_model_does_it(self):
        self.write("cycle.bin", np.tile(np.arange(4, dtype=np.uint16), 10).tobytes())
        for first, last in [(0, 4), (1, 3)]:
            plan = compiled(model=OWN_LOSS % (first, last), suffix=".onnxtxt")
            self.train("a", "--data cycle.bin --optimizer sgd --lr 1 --steps 40", plan)
            np.testing.assert_allclose(self.tensors("a")["table"], [1, 2, 3, 0], atol=1e-3)


class ReportingTest(TrainingTest):
    def test_a_plain_run_learns_logs_and_keeps_its_result(self):
        shutil.copy(compiled(), self.folder / "a plan é.hlx")
        (self.folder / "records.jsonl").rename(self.folder / "corpus.jsonl")
        command = ["hlx-run", "a plan é.hlx", "--train", "--epochs", "20", "--no-packing", "--metrics", "a.metrics"]
        done = run(*command, cwd=self.folder)
        self.assertRegex(done.stderr, r"epoch 20/20  step 130/130  loss [\d.]+  lr 1.00e-02  time .+ tokens/s\n")
        self.assertEqual(done.stderr.count("\nepoch "), 20)
        self.assertNotIn("\x1b", done.stderr)
        self.assertEqual(self.metrics("a", "step"), list(range(1, 131)))
        self.assertGreater(min(self.metrics("a", "tokens_per_s")), 0)
        losses = self.metrics("a", "loss")
        self.assertLess(np.mean(losses[-13:]), losses[0] / 4)
        self.assertIn("saved a plan é.run1.safetensors", done.stdout)

        run("hlx-run", "a plan é.hlx", "--train", "--steps", "1", cwd=self.folder)
        self.assertEqual([step_of(self.checkpoint(f"a plan é.run{i}")) for i in (1, 2)], [130, 1])

    def test_the_best_validation_is_named_drawn_and_kept(self):
        self.write("held.txt", "the quick QUEEN")
        outputs = "--loss-curve a.svg --best-checkpoint best.safetensors"
        done = self.train("a", f"--data text.txt --val-data held.txt --steps 80 --val-every 1 --lr 0.05 {outputs}")
        losses = self.metrics("a", "val_loss")
        best = int(np.argmin(losses)) + 1
        self.assertLess(best, 80)
        self.assertIn(f"best validation loss {min(losses):.4f} at step {best}\n", done.stdout)
        self.assertEqual(step_of(self.checkpoint("best")), best)
        lines = ElementTree.parse(self.folder / "a.svg").findall("{*}polyline")
        self.assertEqual([len(line.get("points").split()) for line in lines], [80, 80])

    def test_a_terminal_gets_a_bar(self):
        reader, writer = pty.openpty()
        command = self.command("a", "--data text.txt --steps 5")
        with subprocess.Popen(command, cwd=self.folder, env=environment(TERM="xterm"), stdout=writer, stderr=writer):
            os.close(writer)
            shown = b""
            with suppress(OSError):
                while chunk := os.read(reader, 4096):
                    shown += chunk
        os.close(reader)
        self.assertRegex(shown.decode(), r"\[#+\.+\] step 1/5  loss [\d.]+  [\d,.]+ tokens/s  .+ left")
        self.assertIn("\x1b[Kfinished at step 5", shown.decode())

    def test_bad_requests_are_refused_before_any_work(self):
        self.write("bad.bin", np.array([1, 2, 260], np.uint16).tobytes())
        self.refused("a", "", "corpus.jsonl", "--data")
        self.refused("a", "--data bad.bin", "token 260")
        self.refused("missing/a", "--data text.txt", "missing/a.safetensors")
        self.refused("a", "--data text.txt --loss-curve text.txt", "the same file")
        self.refused("a", "--data text.txt --best-checkpoint b", "--val-data")
        for flags in ["--lr 0,5", "--steps 1 --epochs 1", "--accumulate 0", "--no-checkpoint"]:
            self.train("a", flags, status=2)
        for flags in [["--lr", "1"], ["--no-shuffle"], ["--no-mpi"]]:
            self.assertIn("needs --train", run("hlx-run", compiled(), "--info", *flags, status=2).stderr)
        self.assertEqual(sorted(os.listdir(self.folder)), ["bad.bin", "records.jsonl", "text.txt"])
        self.assertEqual((self.folder / "text.txt").read_text(), TEXT)
