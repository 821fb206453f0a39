"""ONNX files on their way in and out: external data, training, and writing the weights back."""

import numpy as np
from harness import MODELS, ToolTest, load_tensors, run, save_tensors

HEADER = '<ir_version: 10, opset_import: ["": 18], producer_name: "pytorch">\n'

# A table in an external file, its transpose as the head, and two biases in f16 that the exporter merged.
LANGUAGE_MODEL = """
main (int64[2, 3] input_ids) => (float[2, 3, 40] logits) <
    float[40, 8] table = ["location": "LOCATION"],
    float[8, 40] "onnx::MatMul_1" = ["location": "LOCATION", "offset": "1280", "length": "1280"],
    float16[8] "first.bias" = {0, 0, 0, 0, 0, 0, 0, 0}> {
  "second.bias" = Identity("first.bias")
  first = Cast<to = 1>("first.bias")
  second = Cast<to = 1>("second.bias")
  rows = Gather(table, input_ids)
  inner = Add(rows, first)
  bent = Tanh(inner)
  outer = Add(bent, second)
  logits = MatMul(outer, "onnx::MatMul_1")
}
"""

# A class token that the exporter copied for both examples, and an attention bias that it looked up in a table.
FOLDED = """
main (float[2, 1, 2] x) => (float[2, 1, 2, 2] y) <
    float[2, 1, 2] "onnx::Concat_1" = {1, 2, 1, 2}, float[1, 1, 2, 2] "onnx::Add_2" = {3, 4, 5, 3},
    int64[1] axis = {1}> {
  joined = Concat<axis = 1>("onnx::Concat_1", x)
  heads = Unsqueeze(joined, axis)
  y = Add(heads, "onnx::Add_2")
}
"""


class OnnxTest(ToolTest):
    def setUp(self):
        super().setUp()
        self.random = np.random.default_rng(1)
        self.table = self.random.normal(size=(40, 8)).astype(np.float32)
        self.data = self.table.tobytes() + self.table.T.tobytes()
        (self.folder / "model").mkdir()

    def language_model(self, location="weights.bin", name="model/lm.onnxtxt"):
        return self.write(name, HEADER + LANGUAGE_MODEL.replace("LOCATION", str(location)))

    def outputs(self, model, inputs, *flags):
        plan, output = self.folder / "forward.hlx", self.folder / "out.safetensors"
        run("hlxc", model, "-o", plan, "--target", "portable", "--loss", "none", *flags)
        run("hlx-run", plan, "--input", save_tensors(self.folder / "in.safetensors", inputs), "--output", output)
        return load_tensors(output)

    def test_trained_weights_go_back_into_the_file(self):
        self.write("model/weights.bin", self.data)
        model, plan, checkpoint = self.language_model(), self.folder / "plan.hlx", self.folder / "run.safetensors"
        ids = self.random.integers(40, size=(2, 3))
        examples = save_tensors(self.folder / "examples.safetensors", {"input_ids": ids, "labels": (ids + 1) % 40})
        run("hlxc", model, "-o", plan, "--target", "portable")
        run("hlx-run", plan, "--train", "--data", examples, "--steps", 5, "--lr", 0.05, "--checkpoint", checkpoint)
        trained = load_tensors(checkpoint)
        self.assertGreater(np.abs(trained["first.bias"] - trained["second.bias"]).max(), 0.01)

        copy = self.folder / "tuned.onnx"
        run("hlxc", model, "--weights", checkpoint, "--export", copy)
        self.assertEqual((self.folder / "model/weights.bin").read_bytes(), self.data)
        (self.folder / "model/weights.bin").unlink()
        self.assertIn(trained["table"].T.tobytes(), (self.folder / "tuned.onnx.data").read_bytes())
        first, second = (trained[name].astype(np.float16) for name in ("first.bias", "second.bias"))
        expected = (np.tanh(trained["table"][ids] + first) + second) @ trained["table"].T
        np.testing.assert_allclose(self.outputs(copy, {"input_ids": ids})["logits"], expected, atol=1e-5)

    def test_a_folded_class_token_stays_one_token(self):
        model, plan = self.write("folded.onnxtxt", HEADER + FOLDED), self.folder / "plan.hlx"
        message = run("hlxc", model, "-o", plan, "--target", "portable", "--loss", "mse").stderr
        self.assertRegex(message, "warning: .* attention biases .'onnx::Add_2'")
        x, labels = np.zeros((2, 1, 2), np.float32), np.arange(8, dtype=np.float32).reshape(2, 1, 2, 2)
        given, output = (
            save_tensors(self.folder / "batch.safetensors", {"x": x, "labels": labels}),
            self.folder / "grads",
        )
        run("hlx-run", plan, "--input", given, "--output", output, "--grads")
        errors = np.array([4, 6]) - labels[:, 0, 0]
        np.testing.assert_allclose(load_tensors(output)["grad.onnx::Concat_1"], [[2 * errors.sum(0) / 8]])

        weights = save_tensors(self.folder / "token.safetensors", {"onnx::Concat_1": np.float32([[[7, 8]]])})
        run("hlxc", model, "--weights", weights, "--export", self.folder / "tuned.onnx")
        np.testing.assert_array_equal(self.outputs(self.folder / "tuned.onnx", {"x": x})["y"][:, 0, 0], [[10, 12]] * 2)

    def test_external_data_is_never_overwritten(self):
        data = self.write("model/tuned.onnx.data", self.data)
        model = self.language_model(data.name)
        weights = save_tensors(self.folder / "weights.safetensors", {"table": self.table + 1})
        for flags in [
            ["--weights", weights, "--export", data.with_suffix("")],
            ["--weights", weights, "--export", data],
            ["--target", "portable", "--loss", "none", "-o", data],
        ]:
            with self.subTest(flags):
                self.assert_refused(["hlxc", model, *flags], data.name, "also an input")
                self.assertEqual(data.read_bytes(), self.data)

    def test_missing_and_short_external_data_are_named(self):
        command = ["hlxc", self.language_model(), "--emit", "import"]
        self.assert_refused(command, "'weights.bin' is missing")
        self.write("model/weights.bin", self.data[:-1])
        self.assert_refused(command, "'weights.bin' is too short", "onnx::MatMul_1")

    def test_external_data_must_stay_in_the_folder(self):
        outside = self.write("outside.bin", self.data)
        (self.folder / "model/link.bin").symlink_to(outside)
        for location in ("../outside.bin", outside, "link.bin"):
            with self.subTest(location):
                command = ["hlxc", self.language_model(location), "--emit", "import"]
                self.assert_refused(command, location, "outside the model's folder")

    def test_the_links_of_a_hugging_face_cache_work(self):
        (self.folder / "blobs").mkdir()
        self.language_model(name="blobs/0123")
        self.write("blobs/4567", self.data)
        (self.folder / "model/lm.onnxtxt").symlink_to("../blobs/0123")
        (self.folder / "model/weights.bin").symlink_to("../blobs/4567")
        self.assertIn("parameter @table", run("hlxc", self.folder / "model/lm.onnxtxt", "--emit", "import").stdout)

    def test_every_truncation_is_refused(self):
        whole = (MODELS / "softmax-topk.onnx").read_bytes()
        for length in range(0, len(whole), 17):
            cut = self.write("cut.onnx", whole[:length])
            self.assert_refused(["hlxc", cut, "--dim", "rows=2", "--dim", "vocab=20", "--emit", "import"], "cut.onnx")

    def test_softmax_topk(self):
        logits = self.random.normal(size=(3, 300)).astype(np.float32)
        found = self.outputs(MODELS / "softmax-topk.onnx", {"logits": logits}, "--dim", "rows=3", "--dim", "vocab=300")
        probabilities = np.exp(logits) / np.exp(logits).sum(1, keepdims=True)
        np.testing.assert_array_equal(found["indices"], np.argsort(-logits)[:, :10])
        np.testing.assert_allclose(found["values"], -np.sort(-probabilities)[:, :10], rtol=1e-5)
        self.assertEqual(found["indices"].dtype, np.int64)
