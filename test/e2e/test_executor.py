"""hlx-run's --output, --grads, --info, --bench and --list-devices, and how it meets bad input."""

import json
import resource
import tempfile
from pathlib import Path

import numpy as np
from harness import ToolTest, load_tensors, run, save_tensors

# logits = table[ids] @ w, with sizes that all differ.
MODEL = """
<ir_version: 8, opset_import: ["" : 17]>
tiny (int64[2, 3] ids) => (float[2, 3, 5] logits)
<float[7, 4] table = {TABLE}, float[4, 5] w = {W}>
{
  rows = Gather(table, ids)
  logits = MatMul(rows, w)
}
"""
RANDOM = np.random.default_rng(0)
TABLE, W = (RANDOM.standard_normal(shape).astype(np.float32) for shape in [(7, 4), (4, 5)])
BATCH = {"ids": np.array([[0, 6, 2], [2, 5, 1]]), "labels": np.array([[4, -100, 0], [1, 1, -100]])}


def expected_results(table=TABLE, w=W):
    rows = table[BATCH["ids"]].astype(np.float64)
    logits = rows @ w
    probabilities = np.exp(logits - logits.max(-1, keepdims=True))
    probabilities /= probabilities.sum(-1, keepdims=True)
    counted = BATCH["labels"] != -100
    targets = np.eye(5)[BATCH["labels"] * counted]
    slope = (probabilities - targets) * counted[..., None] / counted.sum()
    table_gradient = np.zeros(table.shape)
    np.add.at(table_gradient, BATCH["ids"], slope @ w.T)
    return {
        "logits": logits,
        "loss": -np.log((probabilities * targets).sum(-1)[counted]).mean(),
        "grad.table": table_gradient,
        "grad.w": np.einsum("bsi,bsj->ij", rows, slope),
    }


class ExecutorTest(ToolTest):
    @classmethod
    def setUpClass(cls):
        folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.model, cls.plan = folder / "tiny.onnxtxt", folder / "tiny plan é.hlx"
        table, w = (", ".join(f"{value:.9f}" for value in weight.flat) for weight in (TABLE, W))
        cls.model.write_text(MODEL.replace("TABLE", table).replace("{W}", "{" + w + "}"))
        run("hlxc", cls.model, "-o", cls.plan, "--loss", "cross-entropy")

    def command(self, *flags, batch=BATCH, plan=None):
        self.output = self.folder / "out.safetensors"
        inputs = save_tensors(self.folder / "in.safetensors", batch)
        return ["hlx-run", plan or self.plan, "--input", inputs, "--output", self.output, *flags]

    def assert_results(self, expected, tolerance):
        results = load_tensors(self.output)
        self.assertEqual(set(results), set(expected))
        for name, value in expected.items():
            np.testing.assert_allclose(results[name], value, atol=tolerance * np.abs(value).max(), err_msg=name)

    def test_forward_needs_no_labels(self):
        done = run(*self.command(batch={"ids": BATCH["ids"].astype(np.uint8), "extra": np.zeros(1)}))
        self.assert_results({"logits": expected_results()["logits"]}, 1e-6)
        self.assertIn("target portable", done.stderr)
        self.assertIn("no input named 'extra'", done.stderr)

    def test_gradients_under_small_limits(self):
        run(*self.command("--grads"), env={"HLX_POISON": 1})
        self.assert_results(expected_results(), 1e-5)
        plain = self.output.read_bytes()
        run(*self.command("--grads"), env={"HLX_MAX_SUBMISSION": 1, "HLX_MAX_ALLOCATION": 4096})
        self.assertEqual(self.output.read_bytes(), plain)

    def test_gradients_are_retried_at_a_lower_loss_scale(self):
        plan = self.folder / "mse.hlx"
        run("hlxc", self.model, "-o", plan, "--loss", "mse", "--target", "coopmat")
        labels = np.full((2, 3, 5), 3000, np.float32)
        done = run(*self.command("--grads", plan=plan, batch=BATCH | {"labels": labels}))
        self.assertIn("overflowed", done.stderr)
        rows = TABLE[BATCH["ids"]]
        expected = np.einsum("bsi,bsj->ij", rows, 2 * (rows @ W - labels) / labels.size)
        np.testing.assert_allclose(load_tensors(self.output)["grad.w"], expected, atol=1e-2 * np.abs(expected).max())

    def test_weights_from_a_file(self):
        weights = {"table": TABLE.astype(np.float16), "w": W[::-1]}
        run(*self.command("--grads", "--weights", save_tensors(self.folder / "weights.safetensors", weights)))
        self.assert_results(expected_results(**weights), 1e-5)

    def test_bad_inputs(self):
        for change, cause in [
            ({"ids": BATCH["ids"] + 1}, "input 'ids' holds 7"),
            ({"ids": BATCH["ids"] << 40}, "out of range"),
            ({"ids": BATCH["ids"].T}, "shape [3, 2], but the plan needs [2, 3]"),
            ({"ids": BATCH["ids"] / 2}, "type F64"),
            ({"labels": BATCH["labels"] + 1}, "input 'labels' holds 5"),
        ]:
            self.assert_refused(self.command("--grads", batch=BATCH | change), cause)
        self.assert_refused(self.command("--grads", batch={"ids": BATCH["ids"]}), "lacks the input 'labels'")
        weights = save_tensors(self.folder / "weights.safetensors", {"table": TABLE, "w": W.T})
        self.assert_refused(self.command("--weights", weights), "weight 'w' has the shape [5, 4]")
        self.assert_refused(self.command("--weights", self.write("cut", weights.read_bytes()[:-1])), "truncated")
        self.assertFalse(self.output.exists())
        self.assert_refused([*self.command()[:-1], self.plan], "would replace")

    def test_bad_plans(self):
        good = self.plan.read_bytes()
        for contents, cause in [
            (good[:-1], "truncated"),
            (good[:1000] + bytes([good[1000] ^ 1]) + good[1001:], "checksum"),
            (good[:8] + b"\x63" + good[9:], "format version 99"),
            (MODEL, "not an HLX plan"),
        ]:
            self.assert_refused(self.command(plan=self.write("bad.hlx", contents)), "bad.hlx", cause)

    def test_full_disk(self):
        self.assert_refused([*self.command()[:-1], "/dev/full"], "No space left")
        self.output.write_text("old")
        limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))}
        self.assertRegex(run(*self.command(), status=1, **limit).stderr, "File too large|ulimit -f")
        self.assertEqual(self.output.read_text(), "old")
        self.assertEqual(len(list(self.folder.iterdir())), 2)

    def test_devices(self):
        devices = json.loads(run("hlx-run", "--list-devices", "--json").stdout)
        cpu = next(device["index"] for device in devices if device["kind"] == "cpu" and device["usable"])
        self.assertIn(devices[cpu]["name"], run("hlx-run", "--list-devices").stdout)
        self.assert_refused(self.command("--device", len(devices)), "there is no device")
        self.assert_refused(self.command("--device", cpu, "--target", "coopmat2"), "lacks", "CooperativeMatrix2")
        self.assert_refused(self.command(), "the plan needs", "(10 bytes) free", "--dim", env={"HLX_MAX_MEMORY": 10})
        no_driver = {"VK_ADD_DRIVER_FILES": None, "VK_DRIVER_FILES": self.folder / "absent.json"}
        self.assert_refused(self.command(), "no Vulkan device", "mesa-vulkan-drivers", env=no_driver)
        run("hlx-run", self.plan, "--info", env=no_driver)

    def test_info_and_bench(self):
        info = json.loads(run("hlx-run", self.plan, "--info", "--json").stdout)
        self.assertEqual(info["parameters"], TABLE.size + W.size)
        self.assertEqual(set(info["targets"]), {"portable", "coopmat", "coopmat_bf16", "coopmat2"})

        trace, inputs = self.folder / "trace.json", save_tensors(self.folder / "in.safetensors", BATCH)
        bench = ["hlx-run", self.plan, "--bench", "--seconds", "0", "--target", "portable"]
        timed = json.loads(run(*bench, "--json", "--input", inputs, "--trace", trace).stdout)
        for key in ("dispatches", "device_bytes"):
            self.assertEqual(timed[key], info["targets"]["portable"][key])
        self.assertEqual(sum(kernel["count"] for kernel in timed["kernels"]), timed["dispatches"])
        self.assertEqual(sum(level["count"] * len(level["kernels"]) for level in timed["levels"]), timed["dispatches"])
        self.assertEqual(len(json.loads(trace.read_text())["traceEvents"]), timed["dispatches"])
        self.assertAlmostEqual(timed["first_losses"][0], expected_results()["loss"], places=5)
        self.assertLess(timed["last_loss"], timed["first_losses"][0])
        self.assertGreater(timed["step_ms"], 0)
        self.assertIn("TFLOP/s", run(*bench, "--entry", "forward").stdout)

    def test_usage(self):
        self.assertIn("Examples:", run("hlx-run", "--help").stdout)
        self.assertRegex(run("hlx-run", "--version").stdout, r"^hlx-run \d+\.\d+")
        for flags in [
            [],
            ["--info", "--bench"],
            ["--info", "--grads"],
            ["--bench", "--dropout", "nan"],
            ["--bench", "--device", "-1"],
            ["--bench", "--weights", ""],
            ["--info", "--dropout", "0"],
        ]:
            run("hlx-run", self.plan, *flags, status=2)
        run("hlx-run", "--info", status=2)
