"""hlx-run --autotune. Which variant wins depends on the machine, so nothing here asks."""

import numpy as np
from harness import ToolTest, load_tensors, run, save_tensors

MODEL = """
<ir_version: 8, opset_import: ["" : 17]>
square (float[64, 64] x) => (float[64, 64] y) { y = MatMul(x, x) }
"""


class AutotuneTest(ToolTest):
    def setUp(self):
        super().setUp()
        self.plan, self.env = self.folder / "square.hlx", {"HLX_CACHE_DIR": self.folder / "cache"}
        run("hlxc", self.write("square.onnxtxt", MODEL), "--target", "portable", "-o", self.plan)
        self.x = np.arange(64 * 64, dtype=np.float32).reshape(64, 64) % 7
        save_tensors(self.folder / "x.safetensors", {"x": self.x})
        self.command = ["hlx-run", self.plan, "--input", self.folder / "x.safetensors", "--output", self.folder / "y"]

    def test_a_run_uses_what_was_kept_and_says_so(self):
        report = run("hlx-run", self.plan, "--autotune", env=self.env).stdout
        self.assertRegex(report, r"default +[0-9.]+ ms a step\n\w+ +[0-9.]+ ms a step")
        message = run(*self.command, env=self.env).stderr
        self.assertEqual("--autotune chose" in message, "Kept other variants" in report)
        np.testing.assert_array_equal(load_tensors(self.folder / "y")["y"], self.x @ self.x)

        (choices,) = (self.folder / "cache").glob("tuned-*")
        choices.write_text("not a choice")
        self.assert_refused(self.command, "is damaged", env=self.env)
