"""--eval and --predict on models that are not language models. Those are in test_generate.py."""

import json

import numpy as np
from harness import run, save_tensors
from training import TrainingTest, compiled

RANDOM = np.random.default_rng(0)
W = RANDOM.integers(-4, 5, size=(5, 3)) / 4
# Ten examples leave the last batch half empty.
X = RANDOM.normal(size=(10, 5)).astype(np.float32)
LOGITS = X @ W
PROBABILITIES = np.exp(LOGITS) / np.exp(LOGITS).sum(-1, keepdims=True)
HEADER = '<ir_version: 9, opset_import: ["": 17]>'
WEIGHT = f"<float[5,3] w = {{{', '.join(map(str, W.flat))}}}>"
LINEAR = f"{HEADER} linear (float[4,5] x) => (float[4,3] y) {WEIGHT} {{ y = MatMul(x, w) }}"
OWN_LOSS = f"""{HEADER} own (float[4,5] x) => (float loss, float[4,3] y) {WEIGHT}
{{ y = MatMul(x, w)  squares = Mul(y, y)  loss = ReduceMean<keepdims = 0>(squares) }}"""


class ScoringTest(TrainingTest):
    def command_for(self, mode, loss, tensors, model=LINEAR):
        plan = compiled("--loss", loss, model=model, suffix=".onnxtxt")
        return ["hlx-run", plan, mode, "--data", save_tensors(self.folder / "data.safetensors", tensors)]

    def evaluate(self, *arguments):
        return json.loads(run(*self.command_for("--eval", *arguments), "--json").stdout)

    def predict(self, loss, model=LINEAR):
        return list(map(json.loads, run(*self.command_for("--predict", loss, {"x": X}, model)).stdout.splitlines()))

    def test_classes(self):
        labels = np.array([0, 1, 2, -100, 1, 1, 0, 2, 2, 0])
        counted = labels >= 0
        loss = -np.log(PROBABILITIES[counted, labels[counted]]).mean()
        expected = [loss, 9, np.exp(loss), (LOGITS.argmax(-1) == labels).sum() / 9]
        for kind in ["cross-entropy", "none"]:
            scores = self.evaluate(kind, {"x": X, "labels": labels})
            self.assertEqual(list(scores), ["loss", "labels", "perplexity", "accuracy"])
            np.testing.assert_allclose(list(scores.values()), expected, rtol=1e-5)
            lines = self.predict(kind)
            self.assertEqual([line["label"] for line in lines], list(LOGITS.argmax(-1)))
            np.testing.assert_allclose([line["probabilities"] for line in lines], PROBABILITIES, rtol=1e-5)

    def test_regression(self):
        scores = self.evaluate("mse", {"x": X, "labels": X[:, :3].copy()})
        self.assertAlmostEqual(scores["loss"], np.mean((LOGITS - X[:, :3]) ** 2), places=5)
        self.assertEqual((scores["labels"], scores["perplexity"], scores["accuracy"]), (30, None, None))
        np.testing.assert_allclose([line["output"] for line in self.predict("mse")], LOGITS, atol=1e-5)

    def test_a_model_with_its_own_loss(self):
        self.assertAlmostEqual(
            self.evaluate("auto", {"x": X[:8]}, OWN_LOSS)["loss"], np.mean(LOGITS[:8] ** 2), places=5
        )
        np.testing.assert_allclose([line["output"] for line in self.predict("auto", OWN_LOSS)], LOGITS, atol=1e-5)

    def test_eval_gives_the_validation_loss(self):
        self.train("a", "--data text.txt --val-data records.jsonl --steps 3")
        command = ["hlx-run", compiled(), "--weights", "a.safetensors", "--eval", "--data", "records.jsonl", "--json"]
        scores = json.loads(run(*command, cwd=self.folder).stdout)
        self.assertAlmostEqual(scores["loss"], self.metrics("a", "val_loss")[-1], places=4)

    def test_refusals(self):
        self.assert_refused(self.command_for("--eval", "none", {"x": X, "labels": np.full(10, -100)}), "no label")
        self.assert_refused(self.command_for("--eval", "none", {"x": X}), "'labels' is missing")
        self.assert_refused(self.command_for("--predict", "none", {"x": X * np.nan}), "not finite")
