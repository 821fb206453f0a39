"""A transformer of the YAML spec in float64 numpy, with every expert computed for every token."""

import numpy as np


def softmax(x):
    exponentials = np.exp(x - x.max(-1, keepdims=True))
    return exponentials / exponentials.sum(-1, keepdims=True)


def rotate(heads):
    """Takes [batch, heads, sequence, size]."""
    pairs = heads.shape[-1] // 2
    turns = np.exp(1j * np.arange(heads.shape[2])[:, None] * 10000.0 ** (-np.arange(pairs) / pairs))
    turned = (heads[..., :pairs] + 1j * heads[..., pairs:]) * turns
    return np.concatenate([turned.real, turned.imag], -1)


class MixtureModel:
    """RMS norm, rotary positions, grouped heads, and SwiGLU experts of which each token takes two."""

    SPEC = """
layers: 2
width: 20
vocabulary: 260
norm: rms
positions: rotary
bias: false
attention: {heads: 4, kv_heads: 2, head_size: [6, 10], window: [4, 0]}
mlp: {activation: swiglu, width: 14, experts: 5, balance_loss: 0.5}
training: {batch: 3, sequence: 50}
"""

    def __init__(self, generator):
        shapes = {"tokens": (260, 20), "norm": (20,), "head": (260, 20)}
        for layer, size in enumerate([6, 10]):
            own = {"attention_norm": (20,), "attention.qkv": (8 * size, 20), "attention.output": (20, 4 * size)}
            own |= {"mlp_norm": (20,), "mlp.router": (5, 20), "mlp.down": (5, 20, 14)}
            own |= {"mlp.gate": (5, 14, 20), "mlp.up": (5, 14, 20)}
            shapes |= {f"layers.{layer}.{name}": shape for name, shape in own.items()}
        self.weights = {
            f"{name}.weight": generator.normal(len(shape) == 1, 0.3, shape).astype(np.float32)
            for name, shape in shapes.items()
        }

    def run(self, ids, weights=None):
        """The logits, the load-balancing loss, and each layer's choices of experts."""
        w = {name.removesuffix(".weight"): np.float64(value) for name, value in (weights or self.weights).items()}

        def norm(x, name):
            return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * w[name]

        hidden, balance, choices = w["tokens"][ids], 0, []
        distance = np.arange(ids.shape[1])[:, None] - np.arange(ids.shape[1])
        for layer, window in [("layers.0", 4), ("layers.1", np.inf)]:
            heads = norm(hidden, f"{layer}.attention_norm") @ w[f"{layer}.attention.qkv"].T
            query, key, value = np.split(heads.reshape(*ids.shape, 8, -1).swapaxes(1, 2), [4, 6], 1)
            scores = rotate(query) @ rotate(key).repeat(2, 1).swapaxes(2, 3) / np.sqrt(query.shape[-1])
            mixed = softmax(np.where((distance >= 0) & (distance < window), scores, -np.inf)) @ value.repeat(2, 1)
            hidden = hidden + mixed.swapaxes(1, 2).reshape(*ids.shape, -1) @ w[f"{layer}.attention.output"].T

            tokens = norm(hidden, f"{layer}.mlp_norm").reshape(ids.size, -1)
            probabilities = softmax(tokens @ w[f"{layer}.mlp.router"].T)
            chosen = probabilities >= np.sort(probabilities)[:, -2:-1]
            shares = probabilities * chosen / (probabilities * chosen).sum(-1, keepdims=True)
            gate, up = (tokens @ w[f"{layer}.mlp.{name}"].swapaxes(1, 2) for name in ("gate", "up"))
            outputs = (gate / (1 + np.exp(-gate)) * up) @ w[f"{layer}.mlp.down"].swapaxes(1, 2)
            hidden = hidden + (shares.T[..., None] * outputs).sum(0).reshape(hidden.shape)
            balance += 5 * (chosen.mean(0) / 2) @ probabilities.mean(0) / 2
            choices.append(chosen)
        return norm(hidden, "norm") @ w["head"].T, balance, choices

    def loss(self, ids, labels, weights):
        logits, balance, _ = self.run(ids, weights)
        return -np.log(np.take_along_axis(softmax(logits), labels[..., None], -1)).mean() + 0.5 * balance
