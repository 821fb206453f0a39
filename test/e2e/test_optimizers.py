"""adamw8 and muon against float64 NumPy, on a small network whose sizes are no multiples of a block."""

import json

import numpy as np
from harness import run, save_tensors
from training import TrainingTest, compiled

RANDOM = np.random.default_rng(0)
SHAPES = {"wide": (13, 21), "tall": (21, 13), "wide_too": (13, 21), "head": (21, 3), "bias": (3,)}
HIDDEN = ["wide", "tall", "wide_too"]
WEIGHTS = {name: (0.3 * RANDOM.normal(size=shape)).astype(np.float32) for name, shape in SHAPES.items()}
X, LABELS = (RANDOM.normal(size=(32, width)).astype(np.float32) for width in (13, 3))
INITIALIZERS = ", ".join(
    f"float{list(value.shape)} {name} = {{{', '.join(f'{number:.12f}' for number in value.flat)}}}"
    for name, value in WEIGHTS.items()
)
MODEL = f"""
<ir_version: 9, opset_import: ["": 17]>
network (float[32,13] x) => (float[32,3] y) <{INITIALIZERS}> {{
  a = MatMul(x, wide)  b = Tanh(a)  c = MatMul(b, tall)  d = Tanh(c)  e = MatMul(d, wide_too)  f = Tanh(e)
  g = MatMul(f, head)  y = Add(g, bias)
}}
"""
RATE, DECAY = 0.01, 0.1
RECIPE = f"--data xy.safetensors --no-shuffle --lr {RATE} --weight-decay {DECAY}"


def loss_and_gradients(weights):
    values = [X.astype(np.float64)]
    for name in HIDDEN:
        values.append(np.tanh(values[-1] @ weights[name]))
    error = values[-1] @ weights["head"] + weights["bias"] - LABELS
    slope = 2 * error / error.size
    gradients = {"bias": slope.sum(0), "head": values[-1].T @ slope}
    slope = slope @ weights["head"].T
    for index, name in reversed(list(enumerate(HIDDEN))):
        slope = slope * (1 - values[index + 1] ** 2)
        gradients[name] = values[index].T @ slope
        slope = slope @ weights[name].T
    return np.mean(error**2), gradients


def orthogonalized(matrix):
    """Newton-Schulz acts on each singular value alone."""
    left, singular, right = np.linalg.svd(matrix / np.linalg.norm(matrix), full_matrices=False)
    for _ in range(5):
        singular = 3.4445 * singular - 4.7750 * singular**3 + 2.0315 * singular**5
    return left * singular @ right


def reference_run(steps, muon_matrices=()):
    """The losses and the last weights of AdamW, or of Muon for the named matrices."""
    weights = {name: value.astype(np.float64) for name, value in WEIGHTS.items()}
    first, second, losses = dict.fromkeys(weights, 0), dict.fromkeys(weights, 0), []
    for step in range(1, steps + 1):
        loss, gradients = loss_and_gradients(weights)
        losses.append(loss)
        for name, gradient in gradients.items():
            beta = 0.95 if name in muon_matrices else 0.9
            first[name] = beta * first[name] + (1 - beta) * gradient
            second[name] = 0.999 * second[name] + 0.001 * gradient**2
            if name in muon_matrices:
                direction = (
                    orthogonalized(beta * first[name] + (1 - beta) * gradient) * 0.2 * max(gradient.shape) ** 0.5
                )
            else:
                direction = first[name] / (1 - beta**step) / (np.sqrt(second[name] / (1 - 0.999**step)) + 1e-8)
            weights[name] = weights[name] * (1 - RATE * DECAY * (gradient.ndim == 2)) - RATE * direction
    return losses, weights


class OptimizerTest(TrainingTest):
    def setUp(self):
        super().setUp()
        self.plan = compiled("--loss", "mse", model=MODEL, suffix=".onnxtxt")
        save_tensors(self.folder / "xy.safetensors", {"x": X, "labels": LABELS})

    def test_muon_orthogonalizes_the_hidden_matrices_only(self):
        losses, weights = reference_run(4, HIDDEN)
        self.train("a", f"{RECIPE} --optimizer muon --steps 4", self.plan)
        np.testing.assert_allclose(self.metrics("a", "loss"), losses, rtol=1e-4)
        for name, value in weights.items():
            np.testing.assert_allclose(self.tensors("a")[name], value, atol=RATE / 100, err_msg=name)

    def test_adamw8_follows_adamw(self):
        losses, _ = reference_run(60)
        self.train("a", f"{RECIPE} --optimizer adamw8 --steps 60", self.plan)
        # The first step uses no stored moment. Later ones have the noise of 4 significant bits.
        np.testing.assert_allclose(self.metrics("a", "loss")[:2], losses[:2], rtol=1e-5)
        np.testing.assert_allclose(self.metrics("a", "loss"), losses, atol=0.02 * losses[0])
        self.assertLess(self.metrics("a", "loss")[-1], losses[0] / 10)

    def test_8_bit_moments_move_by_less_than_a_code(self):
        """With constant gradients the second moment grows by a thousandth in a step, and must not get stuck."""
        self.train("a", "--data xy.safetensors --no-shuffle --lr 0 --optimizer adamw8 --steps 400", self.plan)
        state = self.tensors("a")
        roots = state["$fp8.root_moment2.wide"].ravel() * state["$fp8.root_moment2_scales.wide"].repeat(64)[: 13 * 21]
        exact = abs(loss_and_gradients(WEIGHTS)[1]["wide"]).ravel() * (1 - 0.999**400) ** 0.5
        self.assertAlmostEqual(np.mean(roots / exact), 1, delta=0.03)

    def test_resuming_is_exact(self):
        for optimizer in ["muon", "adamw8"]:
            self.train("whole", f"{RECIPE} --optimizer {optimizer} --steps 6", self.plan)
            self.train("parts", f"{RECIPE} --optimizer {optimizer} --steps 3", self.plan)
            self.train("parts", "--resume parts.safetensors --steps 6", self.plan)
            self.assertEqual(self.checkpoint("parts").read_bytes(), self.checkpoint("whole").read_bytes())
        self.assertEqual([name for name in self.tensors("whole") if name.startswith("moment")], [])
        self.refused("a", "--resume whole.safetensors --optimizer adamw", "adamw8", "--weights", plan=self.plan)
        self.train("a", f"{RECIPE} --weights whole.safetensors --steps 1", self.plan)

    def test_a_skipped_step_leaves_all_state_alone(self):
        # tanh makes the loss finite again, but not the gradient.
        x = X.copy()
        x[0, 0] = np.inf
        save_tensors(self.folder / "steep.safetensors", {"x": x, "labels": LABELS})
        self.train("before", f"{RECIPE} --optimizer adamw8 --steps 2", self.plan)
        self.train("a", "--resume before.safetensors --data steep.safetensors --steps 3", self.plan)
        self.assertEqual(self.metrics("a", "skipped"), [True])
        for name, value in self.tensors("before").items():
            if name != "$optimizer":
                np.testing.assert_array_equal(self.tensors("a")[name], value, err_msg=name)

    def test_adamw8_saves_memory(self):
        spec = "{layers: 1, width: 512, attention: {heads: 8}, training: {batch: 1, sequence: 2}}"
        info = json.loads(
            run("hlx-run", compiled("--no-generate", "--optimizer", "adamw8", model=spec), "--info", "--json").stdout
        )
        needed = info["targets"]["portable"]["device_bytes_by_optimizer"]
        self.assertEqual(set(needed), {"adamw", "adamw8"})
        self.assertGreater(needed["adamw"] - needed["adamw8"], 5.5 * info["trainable_parameters"])

    def test_an_optimizer_that_the_plan_lacks_is_refused(self):
        plan = compiled("--loss", "mse", "--optimizer", "adamw", model=MODEL, suffix=".onnxtxt")
        self.refused("a", f"{RECIPE} --optimizer muon", "compile it with --optimizer muon", plan=plan)
