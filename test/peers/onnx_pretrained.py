"""Compares real ONNX models in HLX with ONNX Runtime. It downloads about 450 MB.

tools/dev exec PYTHON test/peers/onnx_pretrained.py [--cache FOLDER]
"""

import tempfile
from pathlib import Path

import torch
import transformers
from huggingface_hub import hf_hub_download
from onnx_architectures import Logits, export
from onnx_exports import run_in_onnx_runtime
from peer_tools import Hlx, Verdicts, argument_parser
from safetensors.torch import load_file

TEXTS = ["A graph compiler trains transformers on any GPU.", "Short, so padded."]
TOLERANCE = 1e-4


def encode(name):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return dict(tokenizer(TEXTS, padding=True, return_tensors="pt"))


def compile_for(hlx, model, inputs, *flags):
    batch, sequence = inputs["input_ids"].shape
    hlx.compile(model, "--no-generate", *flags, batch=batch, sequence=sequence)


def forward(hlx, inputs, *flags):
    hlx.run("--input", hlx.save("in.safetensors", inputs), "--output", hlx.folder / "out.safetensors", *flags)
    (output,) = load_file(hlx.folder / "out.safetensors").values()
    return output.clone()


def check_encoder(hlx, verdicts):
    model = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    inputs = encode("sentence-transformers/all-MiniLM-L6-v2")
    inputs["token_type_ids"] = torch.zeros_like(inputs["input_ids"])
    compile_for(hlx, model, inputs, "--loss", "none")
    verdicts.close("all-MiniLM-L6-v2", forward(hlx, inputs), run_in_onnx_runtime(model, inputs), TOLERANCE)


def check_decoder(hlx, verdicts, cache):
    inputs, model, tuned = encode("distilbert/distilgpt2"), cache / "distilgpt2.onnx", hlx.folder / "tuned.onnx"
    if not model.exists():
        network = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2", use_cache=False)
        export(Logits(network, list(inputs)).eval(), inputs, model, "dynamo")
    compile_for(hlx, model, inputs)
    verdicts.close("distilgpt2", forward(hlx, inputs), run_in_onnx_runtime(model, inputs), TOLERANCE)

    labels = inputs["input_ids"].masked_fill(inputs["attention_mask"] == 0, -100).roll(-1, 1)
    labels[:, -1] = -100
    data = hlx.save("data.safetensors", inputs | {"labels": labels})
    hlx.run("--train", "--data", data, "--steps", 3, "--lr", 1e-4, "--checkpoint", hlx.checkpoint)
    hlx.tool("hlxc", model, "--weights", hlx.checkpoint, "--export", tuned)
    before, after = (run_in_onnx_runtime(path, inputs) for path in (model, tuned))
    losses = [float(torch.nn.functional.cross_entropy(logits.transpose(1, 2), labels)) for logits in (before, after)]
    verdicts.record("distilgpt2 learns", losses[1] < losses[0] - 1, f"loss {losses[0]:.2f} to {losses[1]:.2f}")
    verdicts.close(
        "distilgpt2, trained and exported", forward(hlx, inputs, "--weights", hlx.checkpoint), after, TOLERANCE
    )


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--cache", type=Path, help="keep the export here")
    arguments, verdicts = parser.parse_args(), Verdicts()
    with tempfile.TemporaryDirectory() as scratch:
        hlx = Hlx(arguments, scratch)
        check_encoder(hlx, verdicts)
        check_decoder(hlx, verdicts, arguments.cache or hlx.folder)
    verdicts.exit()


if __name__ == "__main__":
    main()
