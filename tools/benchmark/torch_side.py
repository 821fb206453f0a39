"""PyTorch at its best on each workload. `prepare_*` does the slow set-up and returns the function that measures."""

import time
from collections.abc import Callable
from itertools import count
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from tools.benchmark.workloads import (
    ATTENTION,
    DECODED_TOKENS,
    DECODING,
    TOP_K,
    TOP_K_COLUMNS,
    TOP_K_ROWS,
    TRAINING,
    Attention,
    Measure,
    Training,
)

COMPARED_STEPS = 5
STEPS_IN_FLIGHT = 3


class Layer(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm, self.mlp_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        first = {"qkv": nn.Linear(width, 3 * width)} if heads else {"value": nn.Linear(width, width, bias=False)}
        self.attention = nn.ModuleDict({**first, "output": nn.Linear(width, width, bias=heads > 0)})
        self.mlp = nn.ModuleDict({"up": nn.Linear(width, 4 * width), "down": nn.Linear(4 * width, width)})

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        mixed = self.attention["qkv" if self.heads else "value"](self.attention_norm(hidden))
        if self.heads:
            parts = (part.unflatten(2, (self.heads, -1)).transpose(1, 2) for part in mixed.chunk(3, 2))
            mixed = functional.scaled_dot_product_attention(*parts, is_causal=True).transpose(1, 2).flatten(2)
        hidden = hidden + self.attention["output"](mixed)
        return hidden + self.mlp["down"](functional.gelu(self.mlp["up"](self.mlp_norm(hidden)), approximate="tanh"))


class Transformer(nn.Module):
    def __init__(self, workload: Training) -> None:
        super().__init__()
        # cuBLAS is much slower at 50257 columns, so PyTorch gets the padding that its users apply by hand.
        vocabulary = workload.vocabulary if workload.vocabulary < 1024 else -(-workload.vocabulary // 64) * 64
        self.tokens = nn.Embedding(vocabulary, workload.width)
        self.positions = nn.Embedding(workload.positions, workload.width)
        self.layers = nn.Sequential(*(Layer(workload.width, workload.heads) for _ in range(workload.layers)))
        self.norm = nn.LayerNorm(workload.width)
        self.head = None if workload.heads else nn.Linear(workload.width, vocabulary, bias=False)
        for parameter in self.parameters():
            if parameter.dim() > 1:
                nn.init.normal_(parameter, std=0.02)

    def forward(self, ids: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        hidden = self.norm(self.layers(self.tokens(ids) + self.positions.weight[: ids.shape[1]]))
        logits = functional.linear(hidden, (self.head or self.tokens).weight)
        return functional.cross_entropy(logits.flatten(0, 1), labels.flatten())


def milliseconds(run: Callable[[], object], seconds: float) -> float:
    """Wall clock for one call, after as long again of warming up, since an idle GPU drops its clocks."""
    for _ in range(2):
        calls, start = 0, time.perf_counter()
        while time.perf_counter() - start < seconds:
            run()
            calls += 1
        torch.cuda.synchronize()
        elapsed = time.perf_counter() - start
    return 1e3 * elapsed / calls


def as_cuda_graph(step: Callable[[], None]) -> Callable[[], None]:
    """The step must have run before, on a side stream."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph.replay


def prepare_training(name: str, compiled: bool, folder: Path, seconds: float) -> Measure:
    """The eager side also saves the initial weights and the batch, which HLX then starts from."""
    workload = TRAINING[name]
    torch.manual_seed(0)
    model = Transformer(workload)
    batch = torch.randint(workload.vocabulary, (2, workload.batch, workload.sequence)).pin_memory()
    if not compiled:
        initial = model.state_dict()
        unpadded = {**initial, "tokens.weight": initial["tokens.weight"][: workload.vocabulary]}
        save_file(unpadded, folder / f"{name}.weights")
        save_file({"input_ids": batch[0].clone(), "labels": batch[1].clone()}, folder / f"{name}.batch")

    model.cuda()
    groups = [
        {"params": [p for p in model.parameters() if (p.dim() > 1) == decays], "weight_decay": decay}
        for decays, decay in ((True, workload.weight_decay), (False, 0.0))
    ]
    optimizer = torch.optim.AdamW(
        groups, workload.learning_rate, (0.9, workload.beta2), fused=True, capturable=compiled
    )
    forward = torch.compile(model, dynamic=False) if compiled else model
    on_device, last_loss = batch.cuda(), torch.zeros((), device="cuda")

    def compute() -> None:
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16, cache_enabled=False):
            loss = forward(on_device[0], on_device[1])
        loss.backward()
        if workload.clip_norm:
            nn.utils.clip_grad_norm_(model.parameters(), workload.clip_norm)
        optimizer.step()
        last_loss.copy_(loss.detach())

    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        first_losses = []
        for _ in range(COMPARED_STEPS):
            compute()
            first_losses.append(last_loss.item())
    run = as_cuda_graph(compute) if compiled else compute

    losses, turns = torch.zeros(STEPS_IN_FLIGHT).pin_memory(), count()
    done = [torch.cuda.Event() for _ in range(STEPS_IN_FLIGHT)]

    def step() -> None:
        slot = next(turns) % STEPS_IN_FLIGHT
        done[slot].synchronize()
        on_device.copy_(batch, non_blocking=True)
        run()
        losses[slot].copy_(last_loss, non_blocking=True)
        done[slot].record()

    return lambda: {
        "ms": milliseconds(step, seconds),
        "first_losses": first_losses,
        "bytes": torch.cuda.max_memory_allocated(),
    }


def prepare_top_k(seconds: float) -> Measure:
    logits = torch.randn(TOP_K_ROWS, TOP_K_COLUMNS, device="cuda")
    copy = torch.empty_like(logits)

    def timed(run: Callable[[], object]) -> float:
        def ten() -> None:
            for _ in range(10):
                run()
            torch.cuda.synchronize()

        return milliseconds(ten, seconds / 2) / 10

    return lambda: {
        "ms": timed(lambda: logits.softmax(-1).topk(TOP_K)),
        "copy_bytes_per_s": 2e3 * logits.nbytes / timed(lambda: copy.copy_(logits)),
        "device": torch.cuda.get_device_name(),
        "version": torch.__version__,
    }


def time_attention(shape: Attention, seconds: float) -> dict[str, float]:
    """Milliseconds of FlashAttention 2. A graph holds several calls, so that its launch does not count."""
    calls = 10
    *inputs, output_grad = (
        torch.randn(shape.batch, shape.length, heads, shape.head_size, device="cuda").bfloat16().transpose(1, 2)
        for heads in (shape.heads, shape.key_heads, shape.key_heads, shape.heads)
    )

    def timed(with_backward: bool) -> float:
        def run() -> None:
            for _ in range(calls):
                leaves = [tensor.detach().requires_grad_() for tensor in inputs]
                output = functional.scaled_dot_product_attention(*leaves, is_causal=shape.is_causal, enable_gqa=True)
                if with_backward:
                    torch.autograd.grad(output, leaves, output_grad)

        with sdpa_kernel(SDPBackend.FLASH_ATTENTION):
            with torch.cuda.stream(torch.cuda.Stream()):
                run()
            replay = as_cuda_graph(run)
        return milliseconds(lambda: (replay(), torch.cuda.synchronize()), seconds / 2) / calls

    forward = timed(False)
    return {"forward": forward, "backward": timed(True) - forward}


def prepare_attention(seconds: float) -> Measure:
    return lambda: {str(shape): time_attention(shape, seconds) for shape in ATTENTION}


def prepare_decoding(name: str) -> Measure:
    import transformers  # It takes seconds to import, and only this workload needs it.

    # cuDNN's attention makes a new plan for every length of the cache, which takes longer than the token.
    torch.backends.cuda.enable_cudnn_sdp(False)
    _, config_class, options = DECODING[name]
    with torch.device("cuda"):
        config = getattr(transformers, config_class)(**options)
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float16).eval()

    def tokens_per_second(tokens: int) -> float:
        start = time.perf_counter()
        prompt = torch.ones(1, 5, dtype=torch.long, device="cuda")
        model.generate(prompt, do_sample=False, min_new_tokens=tokens, max_new_tokens=tokens, pad_token_id=0).cpu()
        return tokens / (time.perf_counter() - start)

    tokens_per_second(8)
    # It is bound by the host, so the length hardly matters.
    return lambda: {"tokens_per_s": tokens_per_second(DECODED_TOKENS // 4), "parameters": model.num_parameters()}
