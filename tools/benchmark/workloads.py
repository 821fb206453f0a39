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


@dataclass(frozen=True)
class FineTuning:
    """A `config.json`, and a batch of texts of `length` tokens or of images with that side."""

    config: dict[str, Any]
    batch: int
    length: int
    # Otherwise the model is a classifier that trains whole, and HLX gets its ONNX export.
    trains_adapters: bool = True
    # Whether the peer is compiled and runs as a CUDA graph, or is eager.
    is_compiled: bool = True


def decoder(kind: str, layers: int, widths: tuple[int, int], heads: tuple[int, ...], **more: Any) -> dict[str, Any]:
    """`widths` are the model's and its feed-forward layers'. `heads` are those of queries and keys, and their size."""
    names = ["hidden_size", "intermediate_size", "num_attention_heads", "num_key_value_heads", "head_dim"]
    sizes = dict(zip(names, widths + heads, strict=True))
    return {"model_type": kind, "num_hidden_layers": layers, "tie_word_embeddings": True, **sizes, **more}


LORA_RANK = 16
FINE_TUNING = {
    "qwen3-0.6b": FineTuning(decoder("qwen3", 28, (1024, 3072), (16, 8, 128), vocab_size=151936), 4, 1024),
    "llama-3.2-1b": FineTuning(decoder("llama", 16, (2048, 8192), (32, 8, 64), vocab_size=128256), 4, 1024),
    "llama-3-8b": FineTuning(
        decoder("llama", 32, (4096, 14336), (32, 8, 128), vocab_size=128256, tie_word_embeddings=False), 1, 2048
    ),
    "gemma-3-1b": FineTuning(
        decoder("gemma3_text", 26, (1152, 6912), (4, 1, 256), vocab_size=262144, sliding_window=512),
        4,
        1024,
        is_compiled=False,
    ),
    "qwen3.5-0.8b": FineTuning(
        decoder("qwen3_5_text", 24, (1024, 3584), (8, 2, 256), vocab_size=248320, linear_num_value_heads=16),
        4,
        1024,
        is_compiled=False,
    ),
    "bert-base": FineTuning({"model_type": "bert"}, 64, 128, trains_adapters=False),
    "resnet-50": FineTuning({"model_type": "resnet", "num_labels": 1000}, 64, 224, trains_adapters=False),
}


@dataclass(frozen=True)
class Attention:
    batch: int
    length: int
    heads: int
    key_heads: int
    head_size: int
    is_causal: bool = True

    def __str__(self) -> str:
        heads = f"{self.heads} heads of {self.head_size}"
        groups = f" in {self.key_heads} groups" if self.key_heads < self.heads else ""
        return f"{self.batch} x {self.length}, {heads}{groups}{', causal' if self.is_causal else ''}"


ATTENTION = [
    Attention(64, 128, 12, 12, 64, is_causal=False),
    Attention(64, 197, 12, 12, 64, is_causal=False),
    Attention(64, 256, 6, 6, 64),
    Attention(16, 1024, 12, 12, 64),
    Attention(4, 1024, 32, 8, 64),
    Attention(16, 256, 16, 8, 128),
    Attention(1, 2048, 32, 8, 128),
    Attention(1, 8192, 32, 8, 128),
]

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
PROMPT_TOKENS, DECODED_TOKENS = 2048, 512
