"""Tiny `transformers` models, and their ONNX exports as case folders with PyTorch's float64 gradients."""

import contextlib
import copy
import io
import json
import warnings

import torch
import transformers as hf
from safetensors.torch import save_file

BATCH, SEQUENCE, VOCABULARY = 2, 11, 67
COMMON = {"vocab_size": VOCABULARY, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
DECODER = COMMON | {"intermediate_size": 44, "max_position_embeddings": 32, "pad_token_id": 0}
GROUPED = DECODER | {"num_key_value_heads": 2}
SEQ2SEQ = {"vocab_size": VOCABULARY, "d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "pad_token_id": 0}
SEQ2SEQ |= {"encoder_attention_heads": 4, "decoder_attention_heads": 4, "encoder_ffn_dim": 44, "decoder_ffn_dim": 44}
VISION = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 4, "image_size": 16, "patch_size": 4}


def tokens(length=SEQUENCE):
    return torch.randint(3, VOCABULARY, (BATCH, length))


def text():
    mask = torch.ones(BATCH, SEQUENCE, dtype=torch.int64)
    mask[1, -3:] = 0
    return {"input_ids": tokens(), "attention_mask": mask}


def unmasked():
    return {"input_ids": tokens()}


def translation():
    return text() | {"decoder_input_ids": tokens(7)}


def image():
    return {"pixel_values": torch.randn(BATCH, 3, 16, 16)}


def spectrogram():
    return {"input_features": torch.randn(BATCH, 8, 20), "decoder_input_ids": tokens(7)}


def waveform():
    return {"input_values": torch.randn(BATCH, 90)}


def with_past():
    inputs = text()
    inputs["attention_mask"] = torch.cat([torch.ones(BATCH, 3, dtype=torch.int64), inputs["attention_mask"]], 1)
    kinds = ("key", "value")
    return inputs | {f"past_key_values.{i}.{kind}": torch.randn(BATCH, 2, 3, 8) for i in range(2) for kind in kinds}


EAGER = {"attn_implementation": "eager"}
WHISPER = {"num_mel_bins": 8, "max_source_positions": 10, "max_target_positions": 16, "decoder_start_token_id": 1}
WAV2VEC = {"conv_dim": (8, 8), "conv_stride": (3, 2), "conv_kernel": (5, 3), "num_conv_pos_embeddings": 4}
WAV2VEC |= {"num_conv_pos_embedding_groups": 2, "intermediate_size": 44}
SWIN = {"image_size": 16, "patch_size": 2, "embed_dim": 16, "depths": [2, 1], "num_heads": [2, 2], "window_size": 4}
GEMMA = {"head_dim": 8, "sliding_window": 4, "attn_logit_softcapping": 2.0, "query_pre_attn_scalar": 8}
EXPERTS = {"num_local_experts": 4, "num_experts_per_tok": 2}

# Name: the model's class, its configuration, its inputs, and how many attention layers it has.
ARCHITECTURES = {
    "bart": ("BartForConditionalGeneration", SEQ2SEQ | {"max_position_embeddings": 32}, translation, 3),
    "bloom": ("BloomForCausalLM", COMMON, text, 2),
    "distilbert": ("DistilBertForMaskedLM", COMMON | {"hidden_dim": 44, "max_position_embeddings": 32}, text, 2),
    "dinov2": ("Dinov2ForImageClassification", VISION | {"image_size": 12, "num_labels": 5}, image, 1),
    "gemma2": ("Gemma2ForCausalLM", GROUPED | GEMMA | EAGER, text, 2),
    "gpt2_eager": ("GPT2LMHeadModel", COMMON | {"n_positions": 32} | EAGER, text, 2),
    "gpt2_unmasked": ("GPT2LMHeadModel", COMMON | {"n_positions": 32}, unmasked, 2),
    "gpt_neox": ("GPTNeoXForCausalLM", DECODER, text, 2),
    "llama_past": ("LlamaForCausalLM", GROUPED, with_past, 2),
    "mistral": ("MistralForCausalLM", GROUPED | {"sliding_window": 4}, text, 2),
    "mixtral": ("MixtralForCausalLM", GROUPED | EXPERTS | {"experts_implementation": "batched_mm"}, text, 2),
    "opt": ("OPTForCausalLM", COMMON | {"ffn_dim": 44, "max_position_embeddings": 32}, text, 2),
    "qwen3": ("Qwen3ForCausalLM", GROUPED | {"head_dim": 8, "tie_word_embeddings": True}, text, 2),
    "roberta": ("RobertaForSequenceClassification", DECODER | {"num_labels": 3}, text, 2),
    "swin": ("SwinForImageClassification", SWIN | {"num_labels": 5}, image, 3),
    "t5": ("T5ForConditionalGeneration", COMMON | {"d_kv": 8, "d_ff": 44, "num_decoder_layers": 1}, translation, 4),
    "wav2vec2": ("Wav2Vec2ForCTC", COMMON | WAV2VEC, waveform, 2),
    "whisper": ("WhisperForConditionalGeneration", SEQ2SEQ | WHISPER, spectrogram, 3),
}

# PyTorch itself fails on these.
UNEXPORTABLE = {("gpt2_unmasked", "torchscript"), ("whisper", "torchscript"), ("swin", "dynamo"), ("t5", "dynamo")}

# What docs/onnx.md asks of users where a default export no longer shows the model's parameters.
EXPORT_OPTIONS = {("swin", "torchscript"): {"do_constant_folding": False}, ("dinov2", "dynamo"): {"optimize": False}}
FROZEN = {"bart_torchscript": "onnx::Add_*", "whisper_dynamo": "*.encoder.embed_positions.weight"}


class Logits(torch.nn.Module):
    """Takes the inputs by position, as the exporters want them."""

    def __init__(self, model, names):
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *tensors):
        inputs = dict(zip(self.names, tensors, strict=True))
        past = [inputs.pop(name) for name in self.names if name.startswith("past")]
        if past:
            inputs["past_key_values"] = hf.DynamicCache()
            for layer in range(len(past) // 2):
                inputs["past_key_values"].update(past[2 * layer], past[2 * layer + 1], layer)
        return self.model(**inputs).logits


def export(model, inputs, path, exporter, **options):
    """Default options, but for the names and, where there are tokens, dynamic batch and sequence axes."""
    axes = {name: {0: "batch", 1: "sequence"} for name in ("input_ids", "attention_mask") if name in inputs}
    for name in inputs:
        if name.startswith("past"):
            axes[name] = {0: "batch", 2: "past_sequence_length"}
            axes["attention_mask"] = {0: "batch", 1: "total_sequence_length"}
        elif axes:
            axes.setdefault(name, {0: "batch"})
    if exporter == "dynamo" and "attention_mask" in axes:
        options["dynamic_shapes"] = (tuple(axes[name] for name in inputs),)
    elif exporter == "torchscript":
        options["dynamic_axes"] = axes
    with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
        warnings.simplefilter("ignore")
        torch.onnx.export(
            model,
            tuple(inputs.values()),
            path,
            input_names=list(inputs),
            output_names=["logits"],
            dynamo=exporter == "dynamo",
            **options,
        )
    return axes if exporter == "torchscript" or "attention_mask" in axes else {}


def make_weights_distinct(model, noise):
    """The exporters merge equal tensors, and a fresh model is full of them."""
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(noise * torch.randn_like(parameter))


def make_case(name, exporter, folder):
    class_name, settings, make_inputs, attentions = ARCHITECTURES[name]
    torch.manual_seed(1)
    model_class = getattr(hf, class_name)
    model = model_class(model_class.config_class(**settings, use_cache=False, bos_token_id=1, eos_token_id=2))
    make_weights_distinct(model, 0.1)
    inputs = make_inputs()
    model = Logits(model, list(inputs)).eval()
    folder.mkdir(parents=True, exist_ok=True)
    axes = export(model, inputs, folder / "model.onnx", exporter, **EXPORT_OPTIONS.get((name, exporter), {}))

    # Training starts from an empty past.
    if any(key.startswith("past") for key in inputs):
        inputs = {key: value for key, value in inputs.items() if not key.startswith("past")}
        inputs["attention_mask"] = inputs["attention_mask"][:, -SEQUENCE:].contiguous()
    exact = Logits(copy.deepcopy(model.model), list(inputs)).double()
    logits = exact(*(value.double() if value.is_floating_point() else value for value in inputs.values()))
    labels = torch.randint(logits.shape[-1], logits.shape[:-1])
    loss = torch.nn.functional.cross_entropy(logits.flatten(0, -2), labels.flatten())
    loss.backward()

    expected = {"logits": logits, "loss": loss}
    for key, parameter in exact.named_parameters():
        if parameter.grad is not None:
            expected |= {f"weight.{key}": parameter, f"grad.{key}": parameter.grad}
    save_file({key: value.detach().contiguous() for key, value in expected.items()}, folder / "expected.safetensors")
    save_file(inputs | {"labels": labels}, folder / "inputs.safetensors")
    dims = {"batch": BATCH, "sequence": SEQUENCE} if axes else {}
    (folder / "case.json").write_text(json.dumps({"dims": dims, "attentions": attentions}))
