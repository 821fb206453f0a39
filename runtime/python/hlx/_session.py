from __future__ import annotations

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hlx import _core
from hlx._tensors import Array, Role, Tensor, read, write

if TYPE_CHECKING:
    import torch

    from hlx._plan import Plan

LOSS = Tensor("$loss", Role.OUTPUT, np.dtype(np.float32), ())


class Weights(Mapping[str, Array]):
    """A session's weights by name. Reading one gives a copy, and assigning one changes it on the device."""

    def __init__(self, core: _core.Session, tensors: Mapping[str, Tensor]) -> None:
        self._core, self._tensors = core, tensors

    def __getitem__(self, name: str) -> Array:
        return read(self._core, self._tensors[name])

    def __setitem__(self, name: str, value: Any) -> None:
        write(self._core, self._tensors[name], value)

    def __contains__(self, name: object) -> bool:
        return name in self._tensors

    def __iter__(self) -> Iterator[str]:
        return iter(self._tensors)

    def __len__(self) -> int:
        return len(self._tensors)


class Session:
    """A plan on a device, from `Plan.open`. Inputs go by position, in the order of `plan.inputs`, or by name."""

    def __init__(self, plan: Plan, core: _core.Session) -> None:
        self.plan, self.device, self.target = plan, core.device(), core.target()
        self.weights = Weights(core, plan.trainable | plan.frozen)
        self._core, self._inputs, self._outputs = core, plan.inputs, plan.outputs
        # A call sets the inputs and then runs on them, and no other thread's may come between.
        self._lock = threading.Lock()

    def _feed(self, positional: Sequence[Any], named: Mapping[str, Any], needs_labels: bool = True) -> None:
        given = dict(zip(self._inputs, positional, strict=False)) | dict(named)
        needed = {name for name, tensor in self._inputs.items() if 0 not in tensor.shape}
        if not needs_labels:
            needed = {name for name in needed if name != "labels" and not name.startswith("rejected.")}
        if len(given) != len(positional) + len(named) or not needed <= given.keys() <= self._inputs.keys():
            raise TypeError(
                f"the inputs are {list(self._inputs)}, but got {len(positional)} by position and {list(named)}"
            )
        for name, value in given.items():
            write(self._core, self._inputs[name], value)

    def forward(self, *inputs: Any, **named: Any) -> dict[str, Array]:
        """The model's outputs, by name."""
        with self._lock:
            self._feed(inputs, named, needs_labels=False)
            self._core.run("forward")
            return {name: read(self._core, tensor) for name, tensor in self._outputs.items()}

    def evaluate(self, *inputs: Any, **named: Any) -> float:
        """The loss of a batch, without dropout."""
        with self._lock:
            self._feed(inputs, named)
            self._core.run("evaluate")
            return float(read(self._core, LOSS))

    def train_step(self, *inputs: Any, lr: float | None = None, **named: Any) -> float:
        """Updates the weights from a batch, and returns its loss from before."""
        with self._lock:
            self._feed(inputs, named)
            return self._core.train_step(self._core.learning_rate() if lr is None else lr)

    def train(
        self,
        batches: Iterable[Sequence[Any] | Mapping[str, Any]],
        *,
        lr: Callable[[int], float] | None = None,
        on_step: Callable[[int, float], object] | None = None,
    ) -> list[float]:
        """Takes a step on each batch, and returns the losses. The plan's module, if it has one, then gets the weights.

        Steps count from one. `on_step` gets each with its loss, and ends the training by returning True.
        """
        losses = []
        try:
            for step, batch in enumerate(batches, 1):
                inputs, named = ((), batch) if isinstance(batch, Mapping) else (batch, {})
                losses.append(self.train_step(*inputs, lr=lr(step) if lr else None, **named))
                if on_step and on_step(step, losses[-1]) is True:
                    break
        finally:
            if self.plan.module is not None:
                self.update_module()
        return losses

    def generate(
        self,
        prompt: Any,
        max_tokens: int = 200,
        *,
        end_tokens: Sequence[int] | None = None,
        on_token: Callable[[int], object] | None = None,
        **sampling: float,
    ) -> Array:
        """The ids that continue those of `prompt`.

        `on_token` gets each as it comes, and ends the text by returning True. `sampling` takes temperature, top_k,
        top_p, min_p, repetition_penalty, presence_penalty, frequency_penalty and seed.
        """
        options = _core.Sampling()
        for name, value in sampling.items():
            if not hasattr(options, name):
                raise TypeError(f"generate() has no setting {name!r}")
            setattr(options, name, value)
        ids = np.from_dlpack(prompt) if hasattr(prompt, "__dlpack__") else np.asarray(prompt)
        if ids.size and (ids.dtype.kind not in "iu" or ids.shape not in [(ids.size,), (1, ids.size)]):
            raise ValueError(f"a prompt is one row of token ids, not {ids.dtype} of the shape {ids.shape}")
        stops = (lambda token: on_token(token) is True) if on_token else None
        with self._lock:
            return np.array(self._core.generate(ids.ravel().tolist(), max_tokens, options, end_tokens, stops), np.int64)

    def load_weights(self, path: str | os.PathLike[str]) -> None:
        """Takes a checkpoint or a safetensors file, as `hlx-run --weights` does."""
        self._core.load_weights(os.fspath(path))

    def save_weights(self, path: str | os.PathLike[str]) -> None:
        self._core.save_weights(os.fspath(path))

    def update_module(self, module: torch.nn.Module | None = None) -> None:
        """Copies the trained weights into the module that the plan was compiled from, or into another like it."""
        from hlx._torch import copy_weights

        module = self.plan.module if module is None else module
        if module is None:
            raise ValueError("the plan was not compiled from a module here, so name one")
        copy_weights(self.weights, self.plan.trainable, module)
