"""Writes a GGUF file in the shape of a real model, with random blocks, to measure memory and speed without a download.

python3 test/peers/random_gguf.py llama-3-8b model.gguf

Matrices are Q4_K, and the head Q6_K. With --mix, half of the layers also have Q6_K values and down projections, as
Q4_K_M files do. The weights have a mean of zero and a deviation of about 0.02. It needs only NumPy.
"""

import argparse
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

F32, Q4_K, Q6_K = 0, 12, 14
BLOCK_LENGTH, ALIGNMENT = 256, 32
BLOCK_BYTES = {Q4_K: 144, Q6_K: 210}


@dataclass
class Sizes:
    architecture: str
    layers: int
    width: int
    mlp_width: int
    heads: int
    vocabulary: int
    context: int
    rotary_base: float
    epsilon: float
    kv_heads: int = 8
    head_size: int = 128


MODELS = {
    "llama-3-8b": Sizes("llama", 32, 4096, 14336, 32, 128256, 8192, 5e5, 1e-5),
    "qwen3-8b": Sizes("qwen3", 36, 4096, 12288, 32, 151936, 40960, 1e6, 1e-6),
    "qwen3-14b": Sizes("qwen3", 40, 5120, 17408, 40, 151936, 40960, 1e6, 1e-6),
    "tinyllama": Sizes("llama", 22, 2048, 5632, 32, 32000, 2048, 1e4, 1e-5, kv_heads=4, head_size=64),
    "tiny": Sizes("llama", 2, 256, 512, 4, 512, 256, 1e4, 1e-5, kv_heads=2, head_size=64),
}


@dataclass
class Tensor:
    name: str
    type: int
    shape: tuple[int, ...]

    @property
    def byte_count(self) -> int:
        count = int(np.prod(self.shape))
        return 4 * count if self.type == F32 else count // BLOCK_LENGTH * BLOCK_BYTES[self.type]


def list_tensors(sizes: Sizes, mixes: bool) -> Iterator[Tensor]:
    width, queries, keys = sizes.width, sizes.heads * sizes.head_size, sizes.kv_heads * sizes.head_size
    yield Tensor("token_embd.weight", Q4_K, (sizes.vocabulary, width))
    for layer in range(sizes.layers):
        finer = Q6_K if mixes and layer % 2 == 0 else Q4_K
        modules: dict[str, tuple[int, tuple[int, ...]]] = {
            "attn_norm": (F32, (width,)),
            "attn_q": (Q4_K, (queries, width)),
            "attn_k": (Q4_K, (keys, width)),
            "attn_v": (finer, (keys, width)),
            "attn_output": (Q4_K, (width, queries)),
            "ffn_norm": (F32, (width,)),
            "ffn_gate": (Q4_K, (sizes.mlp_width, width)),
            "ffn_up": (Q4_K, (sizes.mlp_width, width)),
            "ffn_down": (finer, (width, sizes.mlp_width)),
        }
        if sizes.architecture == "qwen3":
            modules["attn_q_norm"] = modules["attn_k_norm"] = (F32, (sizes.head_size,))
        for name, (kind, shape) in modules.items():
            yield Tensor(f"blk.{layer}.{name}.weight", kind, shape)
    yield Tensor("output_norm.weight", F32, (width,))
    yield Tensor("output.weight", Q6_K, (sizes.vocabulary, width))


def random_data(tensor: Tensor, random: np.random.Generator) -> np.ndarray:
    if tensor.type == F32:
        return np.ones(tensor.shape, np.float32)
    words = random.bit_generator.random_raw(tensor.byte_count // 8 + 1)
    blocks = words.view(np.uint8)[: tensor.byte_count].reshape(-1, BLOCK_BYTES[tensor.type])
    if tensor.type == Q6_K:
        # The groups' scales are random too, of either sign.
        blocks[:, -2:] = np.array([1.5e-5], np.float16).view(np.uint8)
    else:
        # Every group's scale and offset are 63 units, and the offset is the mean level of 7.5 times the scale.
        blocks[:, :4] = np.array([2**-14, 7.5 * 2**-14], np.float16).view(np.uint8)
        blocks[:, 4:16] = 255
    return blocks


def text(value: str) -> bytes:
    return struct.pack("<Q", len(value.encode())) + value.encode()


def tagged(value: int | float | str | list[str] | list[int]) -> bytes:
    """A value after its type."""
    if isinstance(value, list):
        items = [text(item) if isinstance(item, str) else struct.pack("<i", item) for item in value]
        return struct.pack("<IIQ", 9, 8 if isinstance(value[0], str) else 5, len(value)) + b"".join(items)
    if isinstance(value, str):
        return struct.pack("<I", 8) + text(value)
    return struct.pack("<II", 4, value) if isinstance(value, int) else struct.pack("<If", 6, value)


def describe(name: str, sizes: Sizes) -> dict[str, bytes]:
    """The keys, with a byte-level tokenizer as large as the real one, whose merges join two or three bytes."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    tokens = [chr(code) for code in [*printable, *range(256, 512 - len(printable))]]
    merges = []
    while len(tokens) < sizes.vocabulary - 2:
        left, right = divmod(len(tokens) - 256, 256)
        merges.append(f"{tokens[left]} {tokens[right]}")
        tokens.append(tokens[left] + tokens[right])
    prefix = sizes.architecture
    return {
        "general.architecture": tagged(prefix),
        "general.name": tagged(f"random {name}"),
        f"{prefix}.block_count": tagged(sizes.layers),
        f"{prefix}.context_length": tagged(sizes.context),
        f"{prefix}.embedding_length": tagged(sizes.width),
        f"{prefix}.feed_forward_length": tagged(sizes.mlp_width),
        f"{prefix}.attention.head_count": tagged(sizes.heads),
        f"{prefix}.attention.head_count_kv": tagged(sizes.kv_heads),
        f"{prefix}.attention.key_length": tagged(sizes.head_size),
        f"{prefix}.attention.value_length": tagged(sizes.head_size),
        f"{prefix}.attention.layer_norm_rms_epsilon": tagged(sizes.epsilon),
        f"{prefix}.rope.freq_base": tagged(sizes.rotary_base),
        "tokenizer.ggml.model": tagged("gpt2"),
        "tokenizer.ggml.pre": tagged("llama-bpe" if prefix == "llama" else "qwen2"),
        "tokenizer.ggml.tokens": tagged([*tokens, "<|begin_of_text|>", "<|end_of_text|>"]),
        "tokenizer.ggml.token_type": tagged([1] * len(tokens) + [3, 3]),
        "tokenizer.ggml.merges": tagged(merges),
        "tokenizer.ggml.bos_token_id": tagged(len(tokens)),
        "tokenizer.ggml.eos_token_id": tagged(len(tokens) + 1),
    }


def padding(size: int) -> bytes:
    return bytes(-size % ALIGNMENT)


def write(path: Path, keys: dict[str, bytes], tensors: list[Tensor], seed: int) -> None:
    header = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(keys))
    header += b"".join(text(key) + value for key, value in keys.items())
    table, offset = b"", 0
    for tensor in tensors:
        rank = len(tensor.shape)
        table += text(tensor.name) + struct.pack(f"<I{rank}QIQ", rank, *reversed(tensor.shape), tensor.type, offset)
        offset += tensor.byte_count + len(padding(tensor.byte_count))
    random = np.random.default_rng(seed)
    with path.open("wb") as file:
        file.write(header + table + padding(len(header) + len(table)))
        for tensor in tensors:
            file.write(random_data(tensor, random).data)
            file.write(padding(tensor.byte_count))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("output", type=Path)
    parser.add_argument("--mix", action="store_true", help="as Q4_K_M")
    parser.add_argument("--layers", type=int, help="fewer than the model has")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    sizes = MODELS[arguments.model]
    sizes = replace(sizes, layers=arguments.layers or sizes.layers)
    write(arguments.output, describe(arguments.model, sizes), list(list_tensors(sizes, arguments.mix)), arguments.seed)


if __name__ == "__main__":
    main()
