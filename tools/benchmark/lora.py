"""Times a LoRA step of HLX beside `transformers` with PEFT in bf16, on random weights of a real model's shape.

python -m tools.benchmark.lora gemma-3-1b, from the top of the checkout, with hlxc and hlx-run on the PATH.
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import peft
import torch
import transformers

from tools.benchmark.hlx_side import Hlx
from tools.benchmark.torch_side import milliseconds

RANK, BATCH, SEQUENCE = 16, 4, 1024


def shape(
    kind: str, layers: int, width: int, mlp_width: int, heads: tuple[int, int, int], **more: Any
) -> dict[str, Any]:
    """`heads` are those of queries and of keys, and their size."""
    sizes = {"num_hidden_layers": layers, "hidden_size": width, "intermediate_size": mlp_width}
    sizes |= dict(zip(["num_attention_heads", "num_key_value_heads", "head_dim"], heads, strict=True))
    return {"model_type": kind, "tie_word_embeddings": True, **sizes, **more}


MODELS = {
    "qwen3-0.6b": shape("qwen3", 28, 1024, 3072, (16, 8, 128), vocab_size=151936),
    "llama-3.2-1b": shape("llama", 16, 2048, 8192, (32, 8, 64), vocab_size=128256),
    "gemma-3-1b": shape("gemma3_text", 26, 1152, 6912, (4, 1, 256), vocab_size=262144, sliding_window=512),
    "qwen3.5-0.8b": shape("qwen3_5_text", 24, 1024, 3584, (8, 2, 256), vocab_size=248320, linear_num_value_heads=16),
}


def time_peer(config: Any, seconds: float) -> tuple[float, int]:
    """The milliseconds of an eager step, and the peak of its memory."""
    torch.cuda.reset_peak_memory_stats()
    with torch.device("cuda"):
        base = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
        model = peft.get_peft_model(base, peft.LoraConfig(r=RANK, target_modules="all-linear")).train()
        ids = torch.randint(config.vocab_size, (BATCH, SEQUENCE))
    trainable = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(trainable, fused=True)

    def step() -> None:
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(input_ids=ids, labels=ids, use_cache=False).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(trainable, 1.0)
        optimizer.step()
        optimizer.zero_grad()

    return milliseconds(step, seconds), torch.cuda.max_memory_allocated()


def time_hlx(config: Any, seconds: float) -> tuple[float, int]:
    with tempfile.TemporaryDirectory() as name:
        folder, sizes = Path(name), ("--dim", f"batch={BATCH}", "--dim", f"sequence={SEQUENCE}")
        config.save_pretrained(folder)
        hlx = Hlx(folder, seconds)
        result = hlx.bench(
            hlx.compile("plan", folder, "--lora", RANK, "--no-generate", "--target", "coopmat2", *sizes)
        )()
    return result["step_ms"], result["device_bytes"]


def main() -> None:
    parser = argparse.ArgumentParser("python -m tools.benchmark.lora", description=__doc__)
    parser.add_argument("models", nargs="+", choices=MODELS)
    parser.add_argument("--seconds", type=float, default=1.0, help="how long each side is timed")
    arguments = parser.parse_args()
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}, transformers {transformers.__version__}\n")
    print("| Shape | HLX, ms | PEFT, eager | HLX, GiB | PEFT, eager |\n|---|---|---|---|---|")
    for name in arguments.models:
        config = transformers.AutoConfig.for_model(**MODELS[name])
        (own_ms, own_bytes), (peer_ms, peer_bytes) = (
            time_hlx(config, arguments.seconds),
            time_peer(config, arguments.seconds),
        )
        print(
            f"| {name} | {own_ms:.1f} | {peer_ms:.1f} | {own_bytes / 2**30:.1f} | {peer_bytes / 2**30:.1f} |",
            flush=True,
        )
        torch.cuda.empty_cache()


if __name__ == "__main__":
    main()
