"""Exports functions at their kinks, ties and poles with both of PyTorch's exporters, and compares values and gradients
with PyTorch's in float64.

tools/dev exec PYTHON test/peers/onnx_corners.py [--cache FOLDER]
"""

import tempfile
from pathlib import Path

import torch
import torch.nn.functional as F
from peer_tools import Hlx, Verdicts, argument_parser
from safetensors.torch import load_file

FLAT_ROWS = [[0, 0, 0, 0], [2, 2, 2, 2], [1, -2, 0.5, 0]]
TIES = [[3, 1, 3, -1], [-2, -2, 0, 0], [1, 1, 1, 1]]
KINKS = [[0, 6, -1, 1], [3, -3, 0.5, -0.5], [2, -2, 7, -7]]
FAR_OUT = [[-200, -95, -30, -17], [200, 95, 30, 17], [0, 1, -1, 0.5]]
OTHER = torch.tensor([[0, 0, 0, 0], [2, 2, 2, 2], [1, 3, -1, 1.0]])
TARGETS = torch.tensor([[0, 1, 1, 0], [1, 0, 0, 1], [1, 0, 0.25, 1]])
IDS = torch.tensor([0, 2, 2, 1, 2, 0])
SLOPES = torch.arange(2.0, 50)


def in_no_grad(x):
    with torch.no_grad():
        gate = torch.sigmoid(x)
    return x * gate


# Each function gets a parameter with these values.
CORNERS = {
    "std": (FLAT_ROWS, lambda x: x.std(1)),
    "std_biased": (FLAT_ROWS, lambda x: x.std(1, correction=0)),
    "std_mean": (FLAT_ROWS, lambda x: sum(torch.std_mean(x, 1))),
    "standardize": (FLAT_ROWS, lambda x: (x - x.mean(1, True)) / (x.std(1, keepdim=True) + 0.1)),
    "norm_1": (FLAT_ROWS, lambda x: x.norm(1, 1)),
    "norm_1_5": (FLAT_ROWS, lambda x: x.norm(1.5, 1)),
    "norm_2": (FLAT_ROWS, lambda x: x.norm(2, 1)),
    "norm_4": (FLAT_ROWS, lambda x: x.norm(4, 1)),
    "norm_half": (FLAT_ROWS, lambda x: torch.linalg.vector_norm(x, 0.5, 1)),
    "norm_infinity": (TIES, lambda x: torch.linalg.vector_norm(x, torch.inf, 1)),
    "norm_frobenius": (FLAT_ROWS, lambda x: torch.linalg.norm(x.view(3, 2, 2), dim=(1, 2))),
    "normalize": (FLAT_ROWS, lambda x: F.normalize(x, eps=0.01)),
    "normalize_3": (FLAT_ROWS, lambda x: F.normalize(x, 3, eps=0.01)),
    "cosine_similarity": (FLAT_ROWS, lambda x: F.cosine_similarity(x, x.flip(1) * 2)),
    "pairwise_distance": (FLAT_ROWS, lambda x: F.pairwise_distance(x, OTHER.to(x), eps=0.0)),
    "lp_pool": (FLAT_ROWS, lambda x: F.lp_pool1d(x[None], 2, 2)),
    "logsigmoid": (FAR_OUT, F.logsigmoid),
    "bce_with_logits": (FAR_OUT, lambda x: F.binary_cross_entropy_with_logits(x, TARGETS.to(x), reduction="none")),
    "bce_with_weights": (
        FAR_OUT,
        lambda x: F.binary_cross_entropy_with_logits(x, TARGETS.to(x), pos_weight=OTHER[1].to(x), reduction="none"),
    ),
    "bce": (TARGETS.tolist(), lambda x: F.binary_cross_entropy(x, TARGETS.flip(0).to(x), reduction="none")),
    "softplus": (FAR_OUT, F.softplus),
    "softplus_sharp": (FAR_OUT, lambda x: F.softplus(x, 3, 10)),
    "mish": (FAR_OUT, F.mish),
    "log_softmax": (FAR_OUT, lambda x: x.log_softmax(1)),
    "log_of_softmax": (FAR_OUT, lambda x: x.softmax(1).log()),
    "logsumexp": (FAR_OUT, lambda x: x.logsumexp(1)),
    "logaddexp": (FAR_OUT, lambda x: torch.logaddexp(x, OTHER.to(x))),
    "log1p": (KINKS, lambda x: torch.log1p(x * 1e-9) * 1e9),
    "expm1": (KINKS, lambda x: torch.expm1(x * 1e-9) * 1e9),
    "elu": (FAR_OUT, F.elu),
    "max_along": (TIES, lambda x: x.max(1).values),
    "min_along": (TIES, lambda x: x.min(1, keepdim=True).values),
    "max_of_all": (TIES, lambda x: x.max()),
    "amax": (TIES, lambda x: x.amax(1)),
    "amin": (TIES, lambda x: x.amin((0, 1))),
    "max_pool": (TIES, lambda x: F.max_pool1d(x[None], 3, 1)),
    "adaptive_max_pool": (TIES, lambda x: F.adaptive_max_pool1d(x[None], 1)),
    "adaptive_max_pool_2d": (TIES, lambda x: F.adaptive_max_pool2d(x[None, None], 1)),
    "maximum": (FLAT_ROWS, lambda x: torch.maximum(x, OTHER.to(x))),
    "minimum": (FLAT_ROWS, lambda x: torch.minimum(OTHER.to(x), x)),
    "maximum_with_scalar": (KINKS, lambda x: torch.maximum(x, x.new_tensor(1.0))),
    "maximum_of_two": (TIES, lambda x: torch.max(x, x.flip(1))),
    "clamp": (KINKS, lambda x: x.clamp(-1, 6)),
    "clamp_min": (KINKS, lambda x: x.clamp_min(1)),
    "clamp_max": (KINKS, lambda x: x.clamp(max=1)),
    "clamp_to_tensors": (FLAT_ROWS, lambda x: x.clamp(OTHER.to(x), OTHER.to(x) + 1)),
    "clamp_min_to_tensor": (FLAT_ROWS, lambda x: x.clamp_min(OTHER.to(x))),
    "clamp_to_trained": (KINKS, lambda x: x.clamp(x[0, 2], x[0, 3])),
    "relu": (KINKS, F.relu),
    "relu6": (KINKS, F.relu6),
    "hardtanh": (KINKS, lambda x: F.hardtanh(x, -2, 3)),
    "hardsigmoid": (KINKS, F.hardsigmoid),
    "hardswish": (KINKS, F.hardswish),
    "leaky_relu": (KINKS, F.leaky_relu),
    "prelu": (KINKS, lambda x: F.prelu(x, x[1, 2:3])),
    "celu": (KINKS, lambda x: F.celu(x, 2.0)),
    "selu": (KINKS, F.selu),
    "hardshrink": (KINKS, F.hardshrink),
    "softshrink": (KINKS, F.softshrink),
    "threshold": (KINKS, lambda x: F.threshold(x, 1, 0)),
    "abs": (KINKS, torch.abs),
    "smooth_l1": (KINKS, lambda x: F.smooth_l1_loss(x, OTHER.to(x), reduction="none")),
    "prod": (KINKS, lambda x: x.prod(1)),
    "remainder": (KINKS, lambda x: torch.remainder(x, 3)),
    "detach": (KINKS, lambda x: x * x.detach()),
    "detach_first": (KINKS, lambda x: x.detach() - 3 * x),
    "detach_of_view": (KINKS, lambda x: x + x.detach().view(3, 4).contiguous().to(x.dtype) ** 2),
    "detach_in_list": (KINKS, lambda x: torch.cat([x, x.detach(), 2 * x])),
    "detach_into_function": (KINKS, lambda x: x * x.detach().norm(3, 1, True)),
    "detach_twice_used": (KINKS, lambda x: (lambda fixed: fixed * x + fixed.exp())(x.tanh().detach())),
    "straight_through": (KINKS, lambda x: x + (x.round() - x).detach()),
    "no_grad": (KINKS, in_no_grad),
    "padding_idx": (KINKS, lambda x: F.embedding(IDS, x, padding_idx=2)),
    "padding_idx_from_end": (KINKS, lambda x: F.embedding(IDS, x, padding_idx=-2)),
    "scale_grad_by_freq": (KINKS, lambda x: F.embedding(IDS, x, padding_idx=1, scale_grad_by_freq=True)),
}

EXPORTERS = {"dynamo": {}, "unoptimized": {"optimize": False}, "torchscript": {"dynamo": False}}
# What an exporter refuses, or writes down so that it cannot be told from another function.
NEVER_RECORDED = {"no_grad", "bce", "adaptive_max_pool", "adaptive_max_pool_2d"}
UNRECORDED = {
    "dynamo": NEVER_RECORDED | {"detach_of_view"},
    "unoptimized": NEVER_RECORDED,
    "torchscript": {"bce", "logaddexp", "expm1", "threshold", "smooth_l1", "no_grad"}
    | {"max_along", "min_along", "hardtanh", "straight_through", "scale_grad_by_freq"}
    | {name for name in CORNERS if name.startswith(("detach", "padding_idx"))},
}


def changed_by_pytorch():
    """HLX gives a clamp's input the gradient on a bound. PyTorch 2.16 no longer does."""
    point = torch.zeros((), requires_grad=True)
    point.clamp(min=0).backward()
    return set() if point.grad == 1 else {name for name in CORNERS if name.startswith("clamp")}


class Corners(torch.nn.Module):
    """Gives a weighted sum as its loss, and then each function's values."""

    def __init__(self, names):
        super().__init__()
        self.names = names
        self.points = torch.nn.ParameterDict({f"at_{name}": torch.tensor(CORNERS[name][0]).float() for name in names})

    def forward(self, zero):
        # A zero for each function keeps the exporter from computing two of them as one.
        values = [CORNERS[name][1](self.points[f"at_{name}"] + zero[index]) for index, name in enumerate(self.names)]
        return sum((value.reshape(-1) * SLOPES[: int(value.numel())]).sum() for value in values), *values


def check(exporter, folder, hlx, verdicts):
    left_out = UNRECORDED[exporter] | changed_by_pytorch()
    names = [name for name in CORNERS if name not in left_out]
    model, zero, path = Corners(names).eval(), torch.zeros(len(names)), folder / f"{exporter}.onnx"
    if not path.exists():
        ports = {"input_names": ["zero"], "output_names": ["total", *(f"y_{name}" for name in names)]}
        torch.onnx.export(model, (zero,), path, verbose=False, **ports, **EXPORTERS[exporter])
    hlx.compile(path)
    output = hlx.folder / "out.safetensors"
    hlx.run("--input", hlx.save("in.safetensors", {"zero": zero}), "--output", output, "--grads")
    found = load_file(output)
    total, *values = model.double()(zero.double())
    total.backward()
    for name, value in zip(names, values, strict=True):
        wanted = torch.cat([value.detach().flatten(), model.points[f"at_{name}"].grad.flatten()])
        actual = torch.cat([found[f"y_{name}"].flatten(), found[f"grad.points.at_{name}"].flatten()]).double()
        agrees = torch.isclose(actual, wanted, rtol=1e-4, atol=1e-4)
        verdicts.record(f"{exporter} {name}", agrees.all(), f"{actual[~agrees].tolist()}, {wanted[~agrees].tolist()}")


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--cache", type=Path, help="keeps the exports for the next run")
    arguments, verdicts = parser.parse_args(), Verdicts()
    with tempfile.TemporaryDirectory() as scratch:
        for exporter in EXPORTERS:
            check(exporter, arguments.cache or Path(scratch), Hlx(arguments, scratch), verdicts)
    verdicts.exit()


if __name__ == "__main__":
    main()
