"""Compares DPO with TRL's trainer: the tokens, the loss, its metrics and the adapters' gradients.

tools/dev exec PYTHON test/peers/preferences.py
"""

import json
import tempfile

import torch
from datasets import Dataset
from peer_tools import Hlx, Verdicts, argument_parser, model_folder
from peft import LoraConfig
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer
from trl import DPOConfig, DPOTrainer

SEQUENCE, RANK = 48, 4
TARGETS = ["q_proj", "down_proj"]
RECORDS = [
    {
        "prompt": [{"role": "user", "content": question}],
        "chosen": [{"role": "assistant", "content": chosen}],
        "rejected": [{"role": "assistant", "content": rejected}],
    }
    for question, chosen, rejected in [("What is 2 + 2?", "It is 4.", "Five"), ("Name a fruit.", "Pear", "A red brick")]
]


def make_trainer(source, folder):
    """Its adapters are not zero, so that the model differs from its reference."""
    config = DPOConfig(folder, use_cpu=True, bf16=False, gradient_checkpointing=False, report_to="none")
    trainer = DPOTrainer(
        AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32),
        args=config,
        train_dataset=Dataset.from_list(RECORDS),
        processing_class=AutoTokenizer.from_pretrained(source),
        peft_config=LoraConfig(r=RANK, lora_alpha=RANK, target_modules=TARGETS),
    )
    for name, weight in trainer.model.named_parameters():
        if "lora_B" in name:
            torch.nn.init.normal_(weight, std=0.05)
    return trainer


def as_tensors(shown):
    def padded(values, filler):
        return values + [filler] * (SEQUENCE - len(values))

    tensors = {}
    for side, prefix in [("chosen", ""), ("rejected", "rejected.")]:
        rows = [record[side] for record in shown]
        labels = [[id if trained else -100 for id, trained in zip(*row.values(), strict=True)] for row in rows]
        tensors[prefix + "input_ids"] = torch.tensor([padded(row["tokens"][:-1], 0) for row in rows])
        tensors[prefix + "labels"] = torch.tensor([padded(row[1:], -100) for row in labels])
    return tensors


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    arguments, verdicts = parser.parse_args(), Verdicts()
    source = model_folder(arguments.model)
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        hlx, trainer = Hlx(arguments, folder), make_trainer(source, folder)
        trainer.model.train()
        loss = trainer.compute_loss(trainer.model, trainer.data_collator(list(trainer.train_dataset)))
        loss.backward()

        trainer.model.save_pretrained(hlx.folder / "adapters")
        lora = ["--lora", RANK, "--lora-target", ",".join(TARGETS), "--weights", hlx.folder / "adapters"]
        hlx.compile(source, "--loss", "dpo", "--no-generate", *lora, batch=len(RECORDS), sequence=SEQUENCE)
        data, output = hlx.folder / "pairs.jsonl", hlx.folder / "out.safetensors"
        data.write_text("".join(json.dumps(record) + "\n" for record in RECORDS))
        scores = json.loads(hlx.run("--eval", "--json", "--data", data))
        shown = [json.loads(line) for line in hlx.run("--show-data", "--json", "--data", data).splitlines()]
        hlx.run("--input", hlx.save("in.safetensors", as_tensors(shown)), "--output", output, "--grads")
        results = load_file(output)

        verdicts.close("loss", torch.tensor(scores["loss"]), loss.detach(), 1e-4)
        margin = trainer._metrics["train"]["rewards/margins"][0]
        verdicts.close("reward margin", torch.tensor(scores["reward_margin"]), torch.tensor(margin), 1e-3)
        ours, theirs = [], []
        for name, weight in trainer.model.named_parameters():
            if weight.grad is not None:
                module, _, factor = name.removeprefix("base_model.model.").rsplit(".", 2)[0].rpartition(".")
                ours.append(results[f"grad.{module}.weight.{factor}"].flatten())
                theirs.append(weight.grad.flatten())
        verdicts.close(f"{len(ours)} gradients", torch.cat(ours), torch.cat(theirs), 1e-3)
    verdicts.exit()


if __name__ == "__main__":
    main()
