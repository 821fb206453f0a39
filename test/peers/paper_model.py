"""Trains models/hlx-paper.yaml and the same model in PyTorch for 100 steps, from the same weights and batches.

tools/dev exec PYTHON test/peers/paper_model.py
"""

import json
import tempfile

import torch
from peer_tools import ROOT, Hlx, Verdicts, argument_parser, train_in_torch
from torch import nn

WIDTH, VOCABULARY, STEPS, BATCH, SEQUENCE = 256, 260, 100, 16, 16


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention_norm, self.mlp_norm = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.attention = nn.ModuleDict({name: nn.Linear(WIDTH, WIDTH, bias=False) for name in ("value", "output")})
        self.mlp = nn.ModuleDict({"up": nn.Linear(WIDTH, 4 * WIDTH), "down": nn.Linear(4 * WIDTH, WIDTH)})

    def forward(self, hidden):
        hidden = hidden + self.attention.output(self.attention.value(self.attention_norm(hidden)))
        return hidden + self.mlp.down(nn.functional.gelu(self.mlp.up(self.mlp_norm(hidden)), approximate="tanh"))


class PaperModel(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens, self.positions = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(128, WIDTH)
        self.layers = nn.Sequential(*(Layer() for _ in range(4)))
        self.norm, self.head = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, VOCABULARY, bias=False)

    def forward(self, ids):
        return self.head(self.norm(self.layers(self.tokens(ids) + self.positions.weight[: ids.shape[1]])))


def main():
    arguments = argument_parser(__doc__).parse_args()
    torch.manual_seed(0)
    lines = (ROOT / "models" / "corpus.jsonl").read_text().splitlines()
    text = torch.tensor(list(" ".join(json.loads(line)["text"] for line in lines).encode()))
    batches = text[torch.randint(len(text) - SEQUENCE, (STEPS, BATCH, 1)) + torch.arange(SEQUENCE + 1)]

    model = PaperModel()
    with tempfile.TemporaryDirectory() as folder:
        hlx = Hlx(arguments, folder)
        hlx.compile(ROOT / "models" / "hlx-paper.yaml", "--no-generate")
        actual = hlx.train(batches, "--weights", hlx.save("start.safetensors", model.state_dict()))
    expected = train_in_torch(model, torch.optim.Adam(model.parameters(), 3e-4), batches)

    verdicts, gap = Verdicts(), float((actual / expected - 1).abs().max())
    detail = f"from {expected[0]:.3f} to {expected[-1]:.3f}, at most {gap:.1e} apart at any step"
    verdicts.record("loss", gap < 0.01, detail)
    verdicts.exit()


if __name__ == "__main__":
    main()
