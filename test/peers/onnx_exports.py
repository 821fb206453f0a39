"""Exports tiny `transformers` models with both of PyTorch's exporters, and compares HLX with PyTorch in float64.

tools/dev exec PYTHON test/peers/onnx_exports.py [--cache FOLDER] [ARCHITECTURE...]
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import torch
from onnx_architectures import ARCHITECTURES, FROZEN, UNEXPORTABLE, make_case
from peer_tools import Hlx, Verdicts, argument_parser
from safetensors.torch import load_file


def initializers(path):
    graph = onnx.load(path).graph
    values = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in graph.initializer}
    aliases = (node for node in graph.node if node.op_type == "Identity" and node.input[0] in values)
    return values | {node.output[0]: values[node.input[0]] for node in aliases}


def pair_by_value(values, gradient, expected):
    """Both gradients in the order of their weights, since exporters rename, transpose and cut parameters."""
    # Of the copies that an exporter made for each example, HLX trains one.
    values = values.ravel()[: gradient.numel()]
    for key in expected:
        if not key.startswith("weight."):
            continue
        # Gemma's norms multiply by one plus their weight, and the exporters fold the sum.
        for offset in (0, 1):
            weights = expected[key].float().numpy().ravel() + np.float32(offset)
            kept = np.isin(weights, values)
            if kept.sum() == values.size:
                wanted = expected[key.replace("weight.", "grad.", 1)].numpy().ravel()[kept]
                gradient = gradient.numpy().ravel()
                return key, gradient[np.lexsort((gradient, values))], wanted[np.lexsort((wanted, weights[kept]))]
    return None


def check_gradients(case, found, expected, verdicts, tolerance):
    values = initializers(case / "model.onnx")
    pairs = [pair_by_value(values[key[5:]], found[key], expected) for key in found if key.startswith("grad.")]
    matched = [pair for pair in pairs if pair]
    actual, wanted = (torch.tensor(np.concatenate([pair[side] for pair in matched])) for side in (1, 2))
    verdicts.close(f"{case.name} gradients of {len(matched)} tensors", actual, wanted, tolerance)
    # The exporters may fold the two halves of a weight norm into one tensor.
    missed = {key for key in expected if key.startswith("weight.")} - {pair[0] for pair in matched}
    extra = len(pairs) - len(matched)
    whole = all("parametrizations" in key for key in missed) and 2 * extra == len(missed)
    verdicts.record(f"{case.name} parameters", whole, f"{extra} not PyTorch's, {sorted(missed)} not trained")


def run_in_onnx_runtime(path, inputs):
    session = onnxruntime.InferenceSession(path)
    feeds = {}
    for port in session.get_inputs():
        empty_past = [len(next(iter(inputs.values())))] + [
            size if isinstance(size, int) else 0 for size in port.shape[1:]
        ]
        feeds[port.name] = inputs[port.name].numpy() if port.name in inputs else np.zeros(empty_past, np.float32)
    return torch.tensor(session.run(None, feeds)[0])


def check(case, hlx, verdicts):
    settings = json.loads((case / "case.json").read_text())
    model, inputs, output = case / "model.onnx", case / "inputs.safetensors", hlx.folder / "out.safetensors"
    expected = load_file(case / "expected.safetensors")
    tolerance = 1e-4 if hlx.arguments.target == "portable" else 3e-2

    frozen = ["--freeze", FROZEN[case.name]] if case.name in FROZEN else []
    hlx.compile(model, "--no-generate", *frozen, "--dump-dir", hlx.folder, **settings["dims"])
    count = next(hlx.folder.glob("*import*")).read_text().count("= hlx.attention ")
    verdicts.record(f"{case.name} attention", count == settings["attentions"], f"{count} layers recognised")
    hlx.run("--input", inputs, "--output", output, "--grads")
    found = {key: tensor.clone() for key, tensor in load_file(output).items()}
    for name in ("logits", "loss"):
        verdicts.close(f"{case.name} {name}", found[name], expected[name], tolerance)
    check_gradients(case, found, expected, verdicts, tolerance)

    hlx.run("--train", "--data", inputs, "--steps", 2, "--lr", 0.01, "--checkpoint", hlx.checkpoint)
    hlx.run("--input", inputs, "--output", output, "--weights", hlx.checkpoint)
    hlx.tool("hlxc", model, "--weights", hlx.checkpoint, "--export", hlx.folder / "tuned.onnx")
    exported = run_in_onnx_runtime(hlx.folder / "tuned.onnx", load_file(inputs))
    verdicts.close(f"{case.name} trained and exported", load_file(output)["logits"], exported, tolerance)


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("names", nargs="*", default=list(ARCHITECTURES))
    parser.add_argument("--cache", type=Path, help="keep the exports here")
    arguments, verdicts = parser.parse_args(), Verdicts()
    with tempfile.TemporaryDirectory() as exports:
        for name in arguments.names:
            for exporter in ("torchscript", "dynamo"):
                if (name, exporter) in UNEXPORTABLE:
                    continue
                case = (arguments.cache or Path(exports)) / f"{name}_{exporter}"
                if not (case / "case.json").exists():
                    make_case(name, exporter, case)
                with tempfile.TemporaryDirectory() as scratch:
                    try:
                        check(case, Hlx(arguments, scratch), verdicts)
                    except SystemExit as failure:
                        verdicts.record(case.name, False, failure)
    verdicts.exit()


if __name__ == "__main__":
    main()
