"""Holds --matmul int8 against f32 on a real model: the adapters' gradient, and the end of a short fine-tune.

tools/dev exec PYTHON test/peers/int8_products.py TEXT_FILE

Both plans start from the same adapters, whose second factors are not zero, so that the first ones have gradients too.
The reference is PyTorch in f32.
"""

import json
import tempfile
from pathlib import Path

import torch
from peer_tools import Hlx, Verdicts, argument_parser, model_folder, train_in_torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer

RANK, LEARNING_RATE, VALIDATION_BATCHES = 16, 5e-4, 4
LEAST_COSINE, LARGEST_LOSS_GAP = 0.99, 0.01


def loss_of(model, rows):
    return torch.nn.functional.cross_entropy(model(rows[:, :-1]).logits.flatten(0, 1), rows[:, 1:].flatten())


def as_examples(rows):
    return {"input_ids": rows[:, :-1], "labels": rows[:, 1:]}


def compare_gradients(hlx, model, rows, verdicts):
    output = hlx.folder / "gradients.safetensors"
    hlx.run("--input", hlx.save("batch.safetensors", as_examples(rows)), "--output", output, "--grads")
    gradients, ours, theirs = load_file(output), [], []
    loss_of(model, rows).backward()
    for name, weight in model.base_model.model.named_parameters():
        if weight.requires_grad:
            layer, factor, _, _ = name.rsplit(".", 3)
            ours.append(gradients[f"grad.{layer}.weight.{factor}"].flatten())
            theirs.append(weight.grad.flatten())
    cosine = torch.cosine_similarity(torch.cat(ours).double(), torch.cat(theirs).double(), 0).item()
    verdicts.record("gradient", cosine >= LEAST_COSINE, f"a cosine of {cosine:.4f} with f32's")


def compare_tuning(hlx, model, batches, held_out, verdicts):
    hlx.train(batches, "--lr", LEARNING_RATE, "--optimizer", "adam", "--schedule", "constant", "--clip", 0)
    data = hlx.save("held-out.safetensors", as_examples(held_out))
    ours = json.loads(hlx.run("--eval", "--data", data, "--weights", hlx.checkpoint, "--json"))["loss"]
    with torch.no_grad():
        before = loss_of(model, held_out).item()
    optimizer = torch.optim.Adam([weight for weight in model.parameters() if weight.requires_grad], LEARNING_RATE)
    train_in_torch(lambda ids: model(ids).logits, optimizer, batches)
    with torch.no_grad():
        theirs = loss_of(model, held_out).item()
    detail = f"from {before:.4f} to {ours:.4f}, and to {theirs:.4f} in f32"
    verdicts.record(f"validation loss after {len(batches)} steps", abs(ours - theirs) <= LARGEST_LOSS_GAP, detail)


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--batch", type=int, default=4)
    parser.add_argument("--sequence", type=int, default=256)
    parser.add_argument("--steps", type=int, default=20, help="0 compares only the gradient")
    arguments, verdicts = parser.parse_args(), Verdicts()
    source = model_folder(arguments.model)
    shape = (arguments.steps + VALIDATION_BATCHES, arguments.batch, arguments.sequence + 1)
    ids = AutoTokenizer.from_pretrained(source)(arguments.text.read_text("utf-8"), verbose=False)["input_ids"]
    batches = torch.tensor(ids[: torch.Size(shape).numel()]).view(shape)

    torch.manual_seed(0)
    base = AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
    model = get_peft_model(base, LoraConfig(r=RANK, lora_alpha=RANK, target_modules="all-linear"))
    for name, weight in model.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(weight, std=1e-3)

    with tempfile.TemporaryDirectory() as folder:
        hlx = Hlx(arguments, folder)
        model.save_pretrained(hlx.folder / "adapters")
        flags = ["--no-generate", "--matmul", "int8", "--lora", RANK, "--weights", hlx.folder / "adapters"]
        hlx.compile(source, *flags, batch=arguments.batch, sequence=arguments.sequence)
        compare_gradients(hlx, model, batches[0], verdicts)
        if arguments.steps:
            compare_tuning(hlx, model, batches[: arguments.steps], batches[arguments.steps :].flatten(0, 1), verdicts)
    verdicts.exit()


if __name__ == "__main__":
    main()
