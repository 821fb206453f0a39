"""Holds HLX's GGUF files against `transformers`, llama.cpp and PyPI's `gguf`, on tiny random models.

tools/dev exec PYTHON test/peers/gguf_families.py --llama FOLDER

For each family, llama.cpp must give the tokens and the logits of `transformers` from HLX's export, with a LoRA adapter
merged and apart. Then llama-quantize writes each encoding, which HLX must decode as `gguf` does. No device is needed.
"""

import json
import tempfile
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import tokenizers
import torch
import transformers
from llama_cpp import LlamaCpp, add_llama_argument
from peer_tools import ROOT, Hlx, Verdicts, argument_parser

PROMPT = "The compiler's 2,048 kernels,  café:\n\nfused and scheduled"
VOCABULARY = 512
SIZES = {"vocab_size": VOCABULARY, "hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 4}
SIZES |= {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 256}
LLAMA3 = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 64}
LONG_ROPE = {"rope_type": "longrope", "short_factor": [1.0, 1.5, 2.0, 3.0], "long_factor": [2.0, 3.0, 5.0, 7.0]}
GEMMA = {"head_dim": 32, "sliding_window": 5, "query_pre_attn_scalar": 20}
GEMMA3_ROTARY = {
    "full_attention": {"rope_type": "linear", "factor": 8.0, "rope_theta": 1e5},
    "sliding_attention": {"rope_type": "default", "rope_theta": 500.0},
}
EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
DELTA_NETS = {"linear_num_key_heads": 2, "linear_num_value_heads": 6, "full_attention_interval": 2}
DELTA_NETS |= {"linear_key_head_dim": 32, "linear_value_head_dim": 32, "head_dim": 32}
FAMILIES: list[tuple[str, dict[str, Any]]] = [
    ("llama", {"rope_parameters": LLAMA3 | {"original_max_position_embeddings": 32, "rope_theta": 5e4}}),
    ("llama", {"attention_bias": True, "mlp_bias": True, "tie_word_embeddings": True}),
    ("mistral", {"head_dim": 32, "sliding_window": 128}),
    ("mixtral", {"num_local_experts": 4}),
    ("qwen2", {"rope_parameters": YARN | {"rope_theta": 1e4}}),
    ("qwen3", {"head_dim": 32}),
    ("qwen3_moe", EXPERTS | {"norm_topk_prob": True}),
    ("gemma2", GEMMA | {"attn_logit_softcapping": 2.0, "final_logit_softcapping": 3.0}),
    ("gemma3_text", GEMMA | {"sliding_window_pattern": 3, "rope_parameters": GEMMA3_ROTARY}),
    ("phi3", {"rope_parameters": LONG_ROPE | {"partial_rotary_factor": 0.5}, "original_max_position_embeddings": 16}),
    ("qwen3_5_text", DELTA_NETS),
    ("qwen3_5_moe_text", DELTA_NETS | EXPERTS | {"shared_expert_intermediate_size": 64}),
    ("smollm3", {}),
    ("olmo2", {}),
    (
        "granite",
        {"embedding_multiplier": 3.0, "residual_multiplier": 0.5, "attention_multiplier": 0.1, "logits_scaling": 2.0},
    ),
    ("gpt2", {}),
]
ENCODINGS = ["Q8_0", "Q6_K", "Q5_K", "Q4_K", "Q4_0", "Q2_K", "Q3_K", "Q4_1", "Q5_0", "Q5_1", "IQ4_NL", "IQ4_XS", "BF16"]
# llama.cpp takes GELU from a table in f16.
TOLERANCE = 5e-3


def train_tokenizers() -> list[tokenizers.Tokenizer]:
    """A byte-level tokenizer, and one in the manner of SentencePiece."""
    files = [str(ROOT / "docs" / "architecture.md")]
    byte_level = tokenizers.ByteLevelBPETokenizer()
    byte_level.train(files, VOCABULARY - 12, show_progress=False, special_tokens=["<unk>", "<s>", "</s>"])

    learned = tokenizers.SentencePieceBPETokenizer()
    learned.train(files, VOCABULARY - 270, show_progress=False, special_tokens=[])
    model = json.loads(learned.to_str())["model"]
    names = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *model["vocab"]]
    merges = [tuple(merge) for merge in model["merges"]]
    vocabulary = {name: index for index, name in enumerate(names)}
    pieces = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, merges, unk_token="<unk>", byte_fallback=True))
    pieces.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    pieces.decoder = tokenizers.decoders.Metaspace()
    pieces.add_special_tokens(names[:3])
    pieces.post_processor = tokenizers.processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    return [tokenizers.Tokenizer.from_str(byte_level.to_str()), pieces]


def make_model(folder: Path, family: str, options: dict[str, Any], tokenizer: tokenizers.Tokenizer) -> Any:
    ids = {"bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 0}
    config = transformers.AutoConfig.for_model(family, **SIZES | ids | options)
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager").eval()
    for weight in model.parameters():
        weight.data += 0.1 * torch.randn_like(weight)
    model.save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    return model


def add_adapters(model: Any) -> dict[str, torch.Tensor]:
    """Merges random adapters into the attention's projections, and returns them as a checkpoint holds them."""
    rank, alpha = 2, 3.0
    adapters = {"lora_alpha": torch.tensor(alpha)}
    for name, weight in model.named_parameters():
        if "attn." in name and weight.dim() == 2:
            matrix = weight.data.T if model.config.model_type == "gpt2" else weight.data
            down, up = 0.2 * torch.randn(rank, matrix.shape[1]), 0.2 * torch.randn(matrix.shape[0], rank)
            matrix += alpha / rank * up @ down
            adapters |= {f"{name}.lora_A": down, f"{name}.lora_B": up}
    return adapters


def check_family(hlx: Hlx, llama: LlamaCpp, verdicts: Verdicts, folder: Path, model: Any, ids: list[int]) -> None:
    base, merged, adapter = (folder / f"{name}.gguf" for name in ("base", "merged", "adapter"))

    def compare(what: str, path: Path, *flags: object) -> None:
        expected = model(torch.tensor([ids])).logits[0, -1]
        found = torch.from_numpy(llama.last_logits(path, PROMPT, *flags))
        verdicts.close(f"{model.config.model_type} {what}", found, expected, TOLERANCE)

    hlx.tool("hlxc", folder, "--export", base)
    verdicts.record(f"{model.config.model_type} tokens", llama.tokenize(base, PROMPT) == ids, f"{len(ids)} of them")
    compare("exported", base)
    checkpoint = hlx.save("adapters.safetensors", add_adapters(model))
    hlx.tool("hlxc", folder, "--weights", checkpoint, "--export", merged)
    compare("merged", merged)
    hlx.tool("hlxc", folder, "--weights", checkpoint, "--export", adapter, "--export-format", "gguf-lora")
    compare("with --lora", base, "--lora", adapter)


def check_encodings(hlx: Hlx, llama: LlamaCpp, verdicts: Verdicts, tokenizer: tokenizers.Tokenizer) -> None:
    folder, wide, decoded = hlx.folder / "wide", hlx.folder / "wide.gguf", hlx.folder / "decoded.gguf"
    make_model(folder, "llama", {"hidden_size": 256, "intermediate_size": 512, "num_hidden_layers": 1}, tokenizer)
    hlx.tool("hlxc", folder, "--export", wide)

    def compare(name: str, path: Path, given: Path) -> None:
        hlx.tool("hlxc", given, "--export", decoded, "--weight-type", "f32")
        ours = {tensor.name: tensor.data for tensor in gguf.GGUFReader(decoded).tensors}
        theirs = gguf.GGUFReader(path).tensors
        same = all(np.array_equal(ours[each.name], gguf.dequantize(each.data, each.tensor_type)) for each in theirs)
        verdicts.record(name, same, ", ".join(sorted({each.tensor_type.name for each in theirs})))

    for encoding in ENCODINGS:
        quantized = llama.quantize(wide, encoding, "--pure")
        compare(f"decoding {encoding}", quantized, quantized)
    llama.tool("gguf-split", "--split-max-tensors", 5, wide, hlx.folder / "part")
    compare("split file", wide, min(hlx.folder.glob("part-*.gguf")))


def main() -> None:
    parser = argument_parser(__doc__)
    add_llama_argument(parser)
    parser.add_argument("--only", action="append", help="a model type, or `encodings`; repeatable")
    arguments = parser.parse_args()
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    transformers.logging.disable_progress_bar()
    verdicts, both = Verdicts(), train_tokenizers()
    with tempfile.TemporaryDirectory() as scratch:
        hlx, llama = Hlx(arguments, scratch), LlamaCpp(arguments.llama, Path(scratch))
        for index, (family, options) in enumerate(FAMILIES):
            if family in (arguments.only or [family]):
                folder, tokenizer = hlx.folder / f"model-{index}", both[index % 2]
                model = make_model(folder, family, options, tokenizer)
                check_family(hlx, llama, verdicts, folder, model, tokenizer.encode(PROMPT).ids)
        if "encodings" in (arguments.only or ["encodings"]):
            check_encodings(hlx, llama, verdicts, both[0])
    verdicts.exit()


if __name__ == "__main__":
    main()
