"""hlx-run --autotune. Which variant wins depends on the machine, so nothing here asks."""

import numpy as np
from harness import ToolTest, load_tensors, run, save_tensors

# The result is large, so that the profiles choose different tiles.
MODEL = """
<ir_version: 8, opset_import: ["" : 17]>
gram (float[2048, 16] x) => (float[2048, 2048] y) { t = Transpose(x)  y = MatMul(x, t) }
"""


class AutotuneTest(ToolTest):
    def setUp(self):
        super().setUp()
        self.plan, self.env = self.folder / "gram.hlx", {"HLX_CACHE_DIR": self.folder / "cache"}
        run("hlxc", self.write("gram.onnxtxt", MODEL), "--target", "portable", "-o", self.plan)
        self.x = np.arange(2048 * 16, dtype=np.float32).reshape(2048, 16) % 7
        save_tensors(self.folder / "x.safetensors", {"x": self.x})
        self.command = ["hlx-run", self.plan, "--input", self.folder / "x.safetensors", "--output", self.folder / "y"]

    def test_a_run_uses_what_was_kept_and_says_so(self):
        report = run("hlx-run", self.plan, "--autotune", env=self.env).stdout
        self.assertRegex(report, r"default +[0-9.]+ ms a step\n\w+ +[0-9.]+ ms a step")
        message = run(*self.command, env=self.env).stderr
        self.assertEqual("--autotune chose" in message, "Kept other variants" in report)
        np.testing.assert_array_equal(load_tensors(self.folder / "y")["y"], self.x @ self.x.T)

        (choices,) = (self.folder / "cache").glob("tuned-*")
        choices.write_text("not a choice")
        self.assert_refused(self.command, "is damaged", env=self.env)
