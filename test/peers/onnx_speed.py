"""Times a training step of GPT-2 124M from both of PyTorch's exporters beside models/gpt2-124m.yaml. Needs a GPU.

tools/dev exec PYTHON test/peers/onnx_speed.py --target coopmat2
"""

import json
import tempfile
from pathlib import Path

import torch
import transformers
from onnx_architectures import Logits, export, make_weights_distinct
from peer_tools import ROOT, Hlx, Verdicts, argument_parser

ALLOWED_SLOWDOWN = 1.1


def export_gpt2(folder):
    """Returns a file for each exporter."""
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(use_cache=False))
    make_weights_distinct(model, 0.001)
    ids = torch.randint(model.config.vocab_size, (2, 16))
    inputs = {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
    files = {exporter: folder / f"{exporter}.onnx" for exporter in ("dynamo", "torchscript")}
    for exporter, path in files.items():
        export(Logits(model, list(inputs)).eval(), inputs, path, exporter)
    return files


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--cache", type=Path, help="a folder that keeps the exports")
    arguments = parser.parse_args()
    verdicts = Verdicts()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.cache or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        exports = {path.stem: path for path in sorted(folder.glob("*.onnx"))} or export_gpt2(folder)
        hlx = Hlx(arguments, scratch)

        def step_ms(model):
            hlx.compile(model, "--no-generate", batch=16, sequence=1024)
            return json.loads(hlx.run("--bench", "--json", "--seconds", 1))["step_ms"]

        spec = step_ms(ROOT / "models/gpt2-124m.yaml")
        for name, path in exports.items():
            exported = step_ms(path)
            verdicts.record(name, exported <= ALLOWED_SLOWDOWN * spec, f"{exported:.1f} ms, and the spec {spec:.1f} ms")
    verdicts.exit()


if __name__ == "__main__":
    main()
