"""The installed Python package. test/e2e/test_package.py runs this, and test/peers/torch_modules.py covers PyTorch."""

import os
import signal
import tempfile
import threading
import unittest
from pathlib import Path

import numpy as np

import hlx

LINEAR = """<ir_version: 9, opset_import: ["": 17]>
linear (float[batch,2] x) => (float[batch,2] y) <float[2,2] w = {1, 2, 3, 4}> { y = MatMul(x, w) }"""
SPEC = "{layers: 1, width: 16, attention: {heads: 1}, mlp: {width: 16}, training: {batch: 1, sequence: 8}}"
X, Y = np.random.default_rng(0).normal(size=(2, 3, 2))


class OnlyDlpack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class SessionTest(unittest.TestCase):
    def compile(self, name, text, **flags):
        path = Path(self.enterContext(tempfile.TemporaryDirectory()), name)
        path.write_text(text)
        return hlx.compile(path, target="portable", **flags)

    def test_training_follows_the_formula(self):
        session = self.compile("linear.onnxtxt", LINEAR, loss="mse", dims={"batch": 3}).open(lr=0.1, optimizer="sgd")
        w = session.weights["w"] = np.array([[1, -1], [0, 2]]).T
        np.testing.assert_allclose(session.forward(OnlyDlpack(np.asfortranarray(X)))["y"], X @ w, rtol=1e-5)
        expected, seen = [], []
        for _ in range(3):
            expected.append(np.mean((X @ w - Y) ** 2))
            w = w - 0.1 * X.T @ (X @ w - Y) * 2 / Y.size
        losses = session.train(
            [(X, Y), {"x": X, "labels": Y}] * 5, on_step=lambda step, _: seen.append(step) or step == 3
        )
        np.testing.assert_allclose(losses, expected, rtol=1e-5)
        self.assertEqual(seen, [1, 2, 3])
        np.testing.assert_allclose(session.weights["w"], w, rtol=1e-5)
        self.assertAlmostEqual(session.evaluate(X, labels=Y), np.mean((X @ w - Y) ** 2), places=5)

        self.assertRaisesRegex(ValueError, "shape", session.train_step, X.T, Y)
        self.assertRaisesRegex(TypeError, "labels", session.train_step, X)
        self.assertRaisesRegex(ValueError, "weight-decay", session.plan.open, decay=1)
        self.assertRaisesRegex(hlx.Error, "missing", session.load_weights, "missing")
        self.assertRaisesRegex(hlx.Error, "missing.onnx", hlx.compile, "missing.onnx")

    def test_generation_lets_threads_and_ctrl_c_through(self):
        session = self.compile("tiny.yaml", SPEC, loss="none").open()
        tokens = session.generate([1, 2, 3], 4, temperature=0, end_tokens=[])
        ids = np.array([[1, 2, 3, *tokens, 0]])
        np.testing.assert_array_equal(session.forward(ids)["logits"][0, 2:6].argmax(-1), tokens)
        self.assertEqual(len(session.generate([1], on_token=lambda _: True, end_tokens=[])), 1)
        # The timer needs the GIL, and the text would take hours.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with self.assertRaises(KeyboardInterrupt):
            threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
            session.generate([1], 10**7, end_tokens=[])


if __name__ == "__main__":
    unittest.main()
