"""The models that the benchmark times, as both sides see them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

# Times one side of one workload, once all sides are set up.
Measure = Callable[[], dict[str, Any]]


@dataclass(frozen=True)
class Training:
    """A spec in models/, and its sizes and optimizer again for PyTorch. The losses only agree if the two match."""

    spec: str
    layers: int
    width: int
    heads: int  # Zero is attention with only the value and output projections.
    vocabulary: int
    positions: int
    batch: int
    sequence: int
    learning_rate: float
    beta2: float
    weight_decay: float
    clip_norm: float


TRAINING = {
    "paper": Training("hlx-paper.yaml", 4, 256, 0, 260, 128, 16, 16, 3e-4, 0.999, 0.0, 0.0),
    "char": Training("shakespeare-char.yaml", 6, 384, 6, 260, 256, 64, 256, 1e-3, 0.99, 0.1, 1.0),
    "gpt2": Training("gpt2-124m.yaml", 12, 768, 12, 50257, 1024, 16, 1024, 6e-4, 0.95, 0.1, 1.0),
}

TOP_K_ROWS, TOP_K_COLUMNS, TOP_K = 8192, 50257, 10

# Each is an HLX spec, and the class and options of the same model in `transformers`.
DECODING: dict[str, tuple[str, str, dict[str, int]]] = {
    "gpt2-decode": (
        "{layers: 12, width: 768, vocabulary: 50257, context: 1024, tie_embeddings: true, attention: {heads: 12},"
        " mlp: {activation: gelu_tanh}}",
        "GPT2Config",
        {},
    ),
    "tinyllama-decode": (
        "{layers: 22, width: 2048, vocabulary: 32000, context: 2048, norm: rms, positions: rotary, bias: false,"
        " attention: {heads: 32, kv_heads: 4}, mlp: {width: 5632, activation: swiglu}}",
        "LlamaConfig",
        {
            "num_hidden_layers": 22,
            "hidden_size": 2048,
            "intermediate_size": 5632,
            "num_attention_heads": 32,
            "num_key_value_heads": 4,
        },
    ),
}
DECODED_TOKENS = 512
