"""`transformers` and PEFT at their best on the fine-tuning workloads, and the ONNX exports that HLX gets."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import peft
import torch
import transformers
from torch import nn
from torch.nn import functional

from tools.benchmark.torch_side import as_cuda_graph, milliseconds
from tools.benchmark.workloads import FINE_TUNING, LORA_RANK, FineTuning, Measure

Loss = Callable[[], torch.Tensor]


class Classifier(nn.Module):
    """In evaluation mode, so without dropout and with frozen statistics."""

    def __init__(self, workload: FineTuning) -> None:
        super().__init__()
        config = transformers.AutoConfig.for_model(**workload.config)
        if hasattr(config, "vocab_size"):
            self.model = transformers.AutoModelForSequenceClassification.from_config(config)
            ids = torch.randint(config.vocab_size, (workload.batch, workload.length))
            self.inputs = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
        else:
            self.model = transformers.AutoModelForImageClassification.from_config(config)
            self.inputs = {"pixel_values": torch.randn(workload.batch, 3, workload.length, workload.length)}
        self.labels = torch.randint(config.num_labels, (workload.batch,))
        self.eval()

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.model(*inputs).logits


def classifier_loss(workload: FineTuning) -> tuple[nn.Module, Loss]:
    model = Classifier(workload).to(memory_format=torch.channels_last)
    inputs = [x.to(memory_format=torch.channels_last) if x.dim() == 4 else x for x in model.inputs.values()]
    return model, torch.compile(lambda: functional.cross_entropy(model(*inputs), model.labels), dynamic=False)


def compiled_decoder_loss(decoder: Any, ids: torch.Tensor) -> Loss:
    """Calls the layers itself, because a traced `transformers` model makes a mask, which rules out flash attention."""
    body = decoder.model
    for layer in body.layers:
        layer.compile(dynamic=False)

    def score(hidden: torch.Tensor) -> torch.Tensor:
        return functional.cross_entropy(decoder.lm_head(body.norm(hidden)).flatten(0, 1), ids.flatten())

    compiled_score, positions = torch.compile(score, dynamic=False), torch.arange(ids.shape[1])[None]

    def loss() -> torch.Tensor:
        hidden = body.embed_tokens(ids)
        rotations = body.rotary_emb(hidden, positions)
        for layer in body.layers:
            hidden = layer(hidden, position_embeddings=rotations)
        return compiled_score(hidden)

    return loss


def adapters_loss(workload: FineTuning) -> tuple[nn.Module, Loss]:
    config = transformers.AutoConfig.for_model(**workload.config)
    decoder = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    model = peft.get_peft_model(decoder, peft.LoraConfig(r=LORA_RANK, target_modules="all-linear")).train()
    ids = torch.randint(config.vocab_size, (workload.batch, workload.length))
    if workload.is_compiled:
        return model, compiled_decoder_loss(decoder, ids)
    return model, lambda: model(input_ids=ids, labels=ids, use_cache=False).loss


def prepare_step(name: str, seconds: float) -> Measure:
    workload = FINE_TUNING[name]
    torch.backends.cudnn.benchmark = True
    with torch.device("cuda"):
        model, loss_of_batch = (adapters_loss if workload.trains_adapters else classifier_loss)(workload)
    trainable = [weight for weight in model.parameters() if weight.requires_grad]
    optimizer = torch.optim.AdamW(trainable, 1e-5, fused=True, capturable=workload.is_compiled)

    def step() -> None:
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16, cache_enabled=False):
            loss = loss_of_batch()
        loss.backward()
        if workload.trains_adapters:
            nn.utils.clip_grad_norm_(trainable, 1.0)
        optimizer.step()

    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(3):
            step()
    run = as_cuda_graph(step) if workload.is_compiled else step

    def run_and_wait() -> None:
        run()
        torch.cuda.synchronize()

    return lambda: {
        "ms": milliseconds(run_and_wait, seconds),
        "bytes": torch.cuda.max_memory_allocated(),
        "setting": f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}",
    }


def prepare_export(name: str, path: Path) -> Measure:
    model = Classifier(FINE_TUNING[name])
    # The exporter merges equal tensors, and a fresh model is full of them.
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(1e-3 * torch.randn_like(parameter))
    torch.onnx.export(model, tuple(model.inputs.values()), path, input_names=list(model.inputs), verbose=False)
    return lambda: {}
