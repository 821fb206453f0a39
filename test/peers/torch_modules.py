"""Trains modules through the installed `hlx` package, beside PyTorch: the losses, and the weights that come back.

tools/dev exec PYTHON test/peers/torch_modules.py
"""

import copy
import re

import torch
import transformers
from peer_tools import ROOT, Verdicts

import hlx

STEPS = 10


def train_in_torch(module, optimizer, x, labels, steps):
    losses = []
    for _ in range(steps):
        output = module(x)
        loss = torch.nn.functional.cross_entropy(getattr(output, "logits", output).flatten(0, -2), labels.flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return torch.tensor(losses)


def flat_state(module):
    return torch.cat([value.flatten() for value in module.state_dict().values() if value.is_floating_point()])


def check_manual(verdicts):
    script = re.search(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)[1]
    setup, training = script.split("session = ")
    names = {"print": lambda *_: None}
    exec(setup, names)
    twin = copy.deepcopy(names["module"])
    exec("session = " + training, names)
    # HLX does not decay biases.
    groups = [{"params": [weight], "weight_decay": 0.01 * (weight.ndim > 1)} for weight in twin.parameters()]
    expected = train_in_torch(twin, torch.optim.AdamW(groups, 1e-2), names["x"], names["labels"], len(names["losses"]))
    verdicts.close("the manual's losses", torch.tensor(names["losses"]), expected, 1e-4)
    verdicts.close("the manual's weights", flat_state(names["module"]), flat_state(twin), 1e-3)


def check(name, module, x, labels, verdicts):
    twin = copy.deepcopy(module)
    losses = hlx.compile(module, x, target="portable").open(optimizer="sgd", lr=0.1).train([(x, labels)] * STEPS)
    expected = train_in_torch(twin, torch.optim.SGD(twin.parameters(), 0.1), x, labels, STEPS)
    verdicts.close(f"{name}: losses", torch.tensor(losses), expected, 1e-4)
    verdicts.close(f"{name}: weights", flat_state(module), flat_state(twin), 1e-4)


def main():
    torch.manual_seed(0)
    verdicts = Verdicts()
    check_manual(verdicts)

    nn = torch.nn
    convolutional = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten(), nn.Linear(36, 5))
    convolutional[0].weight.requires_grad = False
    check("batch norm, partly frozen", convolutional, torch.randn(6, 3, 5, 5), torch.randint(5, (6,)), verdicts)

    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    llama = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=50, tie_word_embeddings=True, **sizes))
    check("Llama, tied", llama, torch.randint(50, (2, 6)), torch.randint(50, (2, 6)), verdicts)
    verdicts.exit()


if __name__ == "__main__":
    main()
