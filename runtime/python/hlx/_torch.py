"""From a torch.nn.Module to ONNX, and the weights back. Only this file imports PyTorch."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import torch

from hlx._core import Error
from hlx._tensors import Array


def export(module: torch.nn.Module, example_inputs: Any, path: Path) -> list[str]:
    """Returns the names of the parameters that do not train, which the file leaves out."""
    named = dict(example_inputs) if isinstance(example_inputs, Mapping) else {}
    positional = (
        () if named else tuple(example_inputs) if isinstance(example_inputs, tuple | list) else (example_inputs,)
    )
    # The cache of a `transformers` model cannot be an output.
    config: Any = getattr(module, "config", None)
    uses_cache = getattr(config, "use_cache", False)
    try:
        if uses_cache:
            config.use_cache = False
        # The exporter's optimizer would merge equal weights and drop detach().
        program = torch.onnx.export(module, positional, kwargs=named, dynamo=True, optimize=False, verbose=False)
    finally:
        if uses_cache:
            config.use_cache = uses_cache
    program.save(path, external_data=True)
    exported = program.model.graph.initializers
    return [
        name
        for name, weight in module.named_parameters(remove_duplicate=False)
        if not weight.requires_grad and name in exported
    ]


def copy_weights(weights: Mapping[str, Array], trainable: Iterable[str], module: torch.nn.Module) -> None:
    state = module.state_dict()
    trained = {name: weights[name] for name in trainable}
    for name, values in trained.items():
        if name not in state or tuple(state[name].shape) != values.shape:
            raise Error(f"the module has no weight {name!r} of the shape {values.shape}")
    for name, values in trained.items():
        state[name].copy_(torch.from_numpy(values))
