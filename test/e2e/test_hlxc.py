"""hlxc's command line: stages, refusals, and the flags that change a model."""

import json
import re

import numpy as np
from harness import ROOT, ToolTest, load_tensors, run, save_tensors

SPEC = """
layers: 1
width: 8
vocabulary: 11
attention: {heads: 2}
training: {batch: 2, sequence: 3}
"""

LAYERS = """
<ir_version: 8, opset_import: ["" : 17]>
layers (float[2, 3] x) => (float[2, 2] y)
<float[3, 2] first = {0.1, -0.2, 0.3, 0.4, -0.5, 0.6}, float[2, 2] last = {0.7, -0.8, 0.9, 1.0}>
{
  product = MatMul(x, first)
  hidden = Tanh(product)
  y = MatMul(hidden, last)
}
"""
FIRST = np.array([[0.1, -0.2], [0.3, 0.4], [-0.5, 0.6]])
LAST = np.array([[0.7, -0.8], [0.9, 1.0]])
X = np.array([[1, 2, 3], [-1, 0.5, 0]], np.float32)


class CompilerTest(ToolTest):
    def setUp(self):
        super().setUp()
        self.spec = self.write("my modèle.yaml", SPEC)
        self.layers = self.write("layers.onnxtxt", LAYERS)
        self.plan = self.folder / "plan.hlx"

    def compile(self, model, *flags):
        return run("hlxc", model, "-o", self.plan, "--target", "portable", "--no-generate", *flags)

    def outputs(self, inputs, *flags):
        given, result = save_tensors(self.folder / "in.safetensors", inputs), self.folder / "out.safetensors"
        run("hlx-run", self.plan, "--input", given, "--output", result, *flags)
        return load_tensors(result)

    def test_help_and_version(self):
        self.assertIn("Examples:", run("hlxc", "--help").stdout)
        self.assertRegex(run("hlxc", "--version").stdout, r"^hlxc \d+\.\d+\.\d+\n$")

    def test_hlx_opt_runs_the_same_pipelines(self):
        imported = self.write("import.mlir", run("hlxc", self.layers, "--emit", "import").stdout)
        fused = run("hlxc", self.layers, "--loss", "mse", "--target", "coopmat", "--emit", "fused").stdout
        optimized = run("hlx-opt", imported, "--hlx-step=loss=mse", "--hlx-kernels=target=coopmat").stdout
        self.assertEqual(optimized.strip(), fused.removeprefix("// target coopmat").strip())
        for command in (["hlxc", self.layers, "--emit", "grad"], ["hlx-opt", imported, "--hlx-step"]):
            said = run(*command, "--mlir-print-ir-after-all", "--mlir-timing").stderr
            self.assertRegex(said, r"IR Dump After AddTrainingPass")
            self.assertRegex(said, r"%\) +AddTrainingPass")

    def test_wrong_usage_names_the_flag(self):
        for flags in [
            ["--dim", "batch"],
            ["--dim", "batch=-1"],
            ["--dim", "batch=1", "--dim", "batch=2"],
            ["--target", "cuda"],
            ["--loss", "hinge"],
            ["--lora", "0"],
            ["--lora-alpha", "2"],
            ["--lora-alpha", "nan", "--lora", "2"],
            ["--weight-type", "fp8"],
            ["--tune", "tile"],
            ["--tune", "unrol=4"],
            ["--tune", "band=0"],
            ["--tune", "split.8x8=2"],
            ["--tune", "matmul=2x64x64"],
            ["--tune", "matmul.8x8x8=4x64x64x32x128"],
            ["--export", "out", "--weights", "file"],
        ]:
            with self.subTest(flags):
                message = run("hlxc", self.spec, "-o", self.plan, *flags, status=2).stderr
                self.assertIn(flags[0], message)
                self.assertEqual(message.count("\n"), 1)
        self.assertIn("-o PLAN", run("hlxc", self.spec, status=2).stderr)

    def test_a_tile_override_changes_the_plan(self):
        self.compile(self.spec)
        usual = self.plan.read_bytes()
        self.compile(self.spec, "--tune", "matmul=1x128x128x8x256")
        self.assertNotEqual(self.plan.read_bytes(), usual)

    def test_an_override_that_cannot_be_followed_is_refused(self):
        for override, cause in [
            ("split.9x9x9=3", "no kernel of the chosen targets can follow"),
            ("matmul=1x128x128x8x128", "threads must be 256"),
        ]:
            with self.subTest(override):
                self.assertIn(cause, run("hlxc", self.spec, "-o", self.plan, "--tune", override, status=1).stderr)

    def test_refusals_leave_files_alone(self):
        self.plan.write_text("older")
        for arguments, cause in [
            ([self.folder / "missing.onnx"], "No such file"),
            ([self.write("config.json", "{}")], "name the folder"),
            ([self.spec, "--freeze", "nothing*"], "matches no weight"),
            ([self.spec, "--freeze", "*"], "no trainable parameter"),
            ([self.spec, "--lora", "2", "--lora-target", "nothing"], "matches no projection"),
            ([self.spec, "--tokenizer", self.write("tokenizer.json", "[]")], "tokenizer.json"),
        ]:
            with self.subTest(cause):
                self.assert_refused(["hlxc", *arguments, "-o", self.plan], cause)
        self.assert_refused(["hlxc", self.spec, "-o", self.spec], "also an input")
        self.assert_refused(["hlxc", self.spec, "-o", self.folder / "missing" / "plan.hlx"], "no folder")
        self.assertEqual((self.plan.read_text(), self.spec.read_text()), ("older", SPEC))

    def test_stages(self):
        marks = {
            "import": "hlx.matmul",
            "grad": "@update",
            "fused": "hlx.kernel",
            "glsl": "main()",
            "spirv": "OpReturn",
        }
        for stage, mark in marks.items():
            with self.subTest(stage):
                text = run("hlxc", self.layers, "--target", "coopmat", "--emit", stage).stdout
                self.assertIn(mark, text)
                if stage in ("import", "grad", "fused"):
                    run("hlx-opt", input=text)

    def test_dump_folder(self):
        dump = self.folder / "new" / "dump"
        run("hlxc", self.layers, "--target", "portable", "--dump-dir", dump)
        for pattern in ["import.mlir", "grad.mlir", "portable/fused.mlir", "portable/fused.dot", "*/kernels/*.glsl"]:
            self.assertTrue(list(dump.glob(pattern)), pattern)
        run("hlx-opt", dump / "portable" / "fused.mlir")

    def test_summary_and_reasons(self):
        done = self.compile(self.spec, "--dim", "batch=5", "--freeze", "*.bias", "--explain")
        self.assertIn("batch=5, sequence=3 (default)", done.stderr)
        self.assertRegex(done.stdout, r"frozen +\S+\.bias: --freeze \*\.bias")
        # Biases: 3 norms of 8, and projections 24, 8, 32 and 8 wide.
        self.assertRegex(done.stderr, r"frozen +96 values in 7 tensors")

    def test_the_same_model_gives_the_same_plan(self):
        self.compile(self.spec)
        first = self.plan.read_bytes()
        self.compile(self.spec)
        self.assertEqual(self.plan.read_bytes(), first)

    def test_weights_that_do_not_fit_are_refused(self):
        for model, tensors, cause in [
            (self.layers, {"other": X}, "no such weight"),
            (self.layers, {"first": X}, "[2, 3], but the model's is [3, 2]"),
            (self.layers, {"moment1.first": X}, "holds no weights"),
            (self.spec, {"lora_alpha": np.float32(1)}, "would draw at random"),
        ]:
            with self.subTest(cause):
                weights = save_tensors(self.folder / "weights.safetensors", tensors)
                self.assert_refused(["hlxc", model, "--weights", weights, "-o", self.plan], cause)

    def test_lora_trains_adapters_that_export_merged(self):
        down, up = np.array([[0.5, -1, 0.25]], np.float32), np.array([[0.2], [-0.3]], np.float32)
        adapters = {"first.lora_A": down, "first.lora_B": up, "lora_alpha": np.float32(3)}
        weights = save_tensors(self.folder / "adapters.safetensors", adapters)
        hidden = np.tanh(X @ (FIRST + 3 * (up @ down).T))
        expected = hidden @ LAST

        self.compile(self.layers, "--loss", "mse", "--lora", "1", "--lora-alpha", "3", "--weights", weights)
        results = self.outputs({"x": X, "labels": np.zeros((2, 2), np.float32)}, "--grads")
        self.assertEqual(set(results), {"y", "loss", "grad.first.lora_A", "grad.first.lora_B"})
        np.testing.assert_allclose(results["y"], expected, atol=1e-5)
        product_grad = (2 * expected / expected.size) @ LAST.T * (1 - hidden**2)
        np.testing.assert_allclose(results["grad.first.lora_B"], 3 * product_grad.T @ X @ down.T, atol=1e-5)

        merged = self.folder / "merged.onnx"
        run("hlxc", self.layers, "--weights", weights, "--export", merged)
        self.compile(merged, "--loss", "none")
        np.testing.assert_allclose(self.outputs({"x": X})["y"], expected, atol=1e-5)

    def test_recompute_saves_memory(self):
        deep = self.write("deep.yaml", SPEC.replace("layers: 1", "layers: 12"))
        sizes = []
        for flags in [[], ["--recompute"]]:
            self.compile(deep, "--dim", "sequence=256", *flags)
            info = json.loads(run("hlx-run", self.plan, "--info", "--json").stdout)
            sizes.append(info["targets"]["portable"]["device_bytes"])
        self.assertLess(sizes[1], sizes[0] / 2)

    def test_the_manual_has_every_flag(self):
        manual = (ROOT / "docs" / "command-line.md").read_text()
        flags = set(re.findall(r"--[a-z-]+", run("hlxc", "--help").stdout)) - {"--output"}
        self.assertEqual({flag for flag in flags if not re.search(f"{flag}[ `]", manual)}, set())
