"""Writes the logits that `transformers` gives for test/models/families/configs.json, for FamiliesTest.cpp.

PYTHON test/peers/family_references.py > test/models/families/logits.json
"""

import json
import tempfile
from pathlib import Path

import torch
import transformers
from peer_tools import family_configs
from safetensors.torch import load_file, save_file

LENGTH, MASKED = 12, 2
KINDS = {
    "language_models": transformers.AutoModelForCausalLM,
    "classifiers": transformers.AutoModelForSequenceClassification,
}


def patterned(name, shape):
    """The values that FamiliesTest.cpp gives a weight."""
    index = torch.arange(shape.numel(), dtype=torch.float64)
    phase = sum(position * byte for position, byte in enumerate(name.encode(), 1))
    return (0.5 * torch.sin(phase + 0.7 * index * index) + (len(shape) == 1)).view(shape)


@torch.no_grad()
def last_logits(auto_class, options):
    config = transformers.AutoConfig.for_model(**options)
    with tempfile.TemporaryDirectory() as folder:
        auto_class.from_config(config).save_pretrained(folder)
        weights = Path(folder) / "model.safetensors"
        save_file({name: patterned(name, old.shape) for name, old in load_file(weights).items()}, weights)
        model = auto_class.from_pretrained(
            folder, dtype=torch.float64, attn_implementation="eager", experts_implementation="eager"
        )
    ids = torch.tensor([[(index * index + 3 * index // 2) % config.vocab_size for index in range(LENGTH)]])
    inputs = {"input_ids": ids}
    if "bert" in config.model_type:
        inputs["attention_mask"] = (torch.arange(LENGTH)[None] < LENGTH - MASKED).long()
    if config.model_type == "bert":
        inputs["token_type_ids"] = ids % 2
    return [round(logit, 7) for logit in model(**inputs).logits.flatten(0, -2)[-1].tolist()]


if __name__ == "__main__":
    transformers.logging.disable_progress_bar()
    rows = [
        f'  "{name}": {json.dumps(last_logits(auto_class, options))}'
        for kind, auto_class in KINDS.items()
        for name, options in family_configs(kind).items()
    ]
    print("{\n" + ",\n".join(rows) + "\n}")
