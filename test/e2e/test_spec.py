"""YAML specs: the bundled models, and a mixture of experts against a dense reference."""

import math
import re

import numpy as np
from harness import MODELS, ROOT, ToolTest, load_tensors, run, save_tensors
from reference_transformer import MixtureModel


class SpecTest(ToolTest):
    def test_bundled_models_have_their_documented_sizes(self):
        table = re.findall(r"^\| `(\S+\.yaml)` \| ([\d,]+) \|", (ROOT / "docs" / "spec.md").read_text(), re.M)
        documented = {name: int(count.replace(",", "")) for name, count in table}
        self.assertEqual(documented["hlx-paper.yaml"], 2_797_056)
        actual = {}
        for spec in MODELS.glob("*.yaml"):
            shapes = re.findall(
                r"buffer parameter \S+ : tensor<(\S+)xf32>", run("hlxc", spec, "--emit", "import").stdout
            )
            actual[spec.name] = sum(math.prod(map(int, shape.split("x"))) for shape in shapes)
        self.assertEqual(actual, documented)

    def test_refusals_name_their_cause_and_write_nothing(self):
        plan = self.folder / "plan.hlx"
        spec = self.write("modèle 1.yaml", "layers: 1\nwidth: 8\nattention:\n  haeds: 2\n")
        self.assert_refused(["hlxc", spec, "-o", plan], "modèle 1.yaml:4", "attention.heads")
        paper = ["hlxc", MODELS / "hlx-paper.yaml", "-o", plan]
        self.assert_refused([*paper, "--dim", "sequence=129"], "only 128 positions")
        self.assert_refused([*paper, "--dim", "batch=16000000"], "elements")
        self.assert_refused([*paper, "--dim", "length=4"], "length", "batch, sequence, context and slots")
        self.assertFalse(plan.exists())

    def test_experts_match_a_dense_reference(self):
        generator = np.random.default_rng(0)
        model, plan = MixtureModel(generator), self.folder / "plan.hlx"
        ids, labels = generator.integers(260, size=(2, 3, 50))
        # A feature that all tokens share sends them all to the first layer's expert 0, and none to its expert 4.
        model.weights["tokens.weight"][:, 0] = 1
        model.weights["layers.0.attention.output.weight"][0] = 0
        model.weights["layers.0.mlp.router.weight"][[0, 4], 0] = 6, -6
        logits, _, choices = model.run(ids)
        self.assertEqual(list(choices[0].sum(0)[[0, 4]]), [ids.size, 0])

        run("hlxc", self.write("moe.yaml", model.SPEC), "-o", plan, "--target", "portable", "--no-generate")
        inputs = save_tensors(self.folder / "in.safetensors", {"input_ids": ids, "labels": labels})
        weights, output = save_tensors(self.folder / "w.safetensors", model.weights), self.folder / "out.safetensors"
        run("hlx-run", plan, "--weights", weights, "--input", inputs, "--output", output, "--grads")
        results = load_tensors(output)
        np.testing.assert_allclose(results["logits"], logits, atol=1e-4)
        np.testing.assert_allclose(results["loss"], model.loss(ids, labels, model.weights), rtol=1e-5)
        self.assertFalse(results["grad.layers.0.mlp.down.weight"][4].any())

        for name, weight in model.weights.items():
            step, gradient = 1e-7 * generator.normal(size=weight.shape), results[f"grad.{name}"]
            ahead, behind = (model.loss(ids, labels, model.weights | {name: weight + way * step}) for way in (1, -1))
            # A random direction meets a gradient with about the product of their sizes.
            tolerance = 1e-4 * 1e-7 * np.linalg.norm(gradient)
            self.assertAlmostEqual((gradient * step).sum(), (ahead - behind) / 2, delta=tolerance, msg=name)
