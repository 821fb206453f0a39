from __future__ import annotations

import os
from typing import TYPE_CHECKING

import numpy as np

from hlx import _core
from hlx._session import Session
from hlx._tensors import DTYPES, Role, Tensor

if TYPE_CHECKING:
    import torch


class Plan:
    """A compiled model. It needs no device until it is opened."""

    def __init__(self, path: str | os.PathLike[str], module: torch.nn.Module | None = None) -> None:
        """`module` is the one that the plan was compiled from, if any."""
        self.path, self.module = os.fspath(path), module
        self.core = _core.Plan(self.path)
        self._tensors = [
            Tensor(name, role, np.dtype(DTYPES[kind]), tuple(shape)) for name, role, kind, shape in self.core.tensors()
        ]

    def _named(self, role: Role) -> dict[str, Tensor]:
        return {each.name: each for each in self._tensors if each.role == role and not each.name.startswith("$")}

    @property
    def inputs(self) -> dict[str, Tensor]:
        """In the model's order, and then `labels` if the loss has any."""
        return self._named(Role.INPUT)

    @property
    def outputs(self) -> dict[str, Tensor]:
        return self._named(Role.OUTPUT)

    @property
    def trainable(self) -> dict[str, Tensor]:
        return self._named(Role.PARAMETER)

    @property
    def frozen(self) -> dict[str, Tensor]:
        return self._named(Role.FROZEN)

    def open(
        self,
        *,
        device: int | None = None,
        target: str | None = None,
        seed: int = 0,
        trains: bool = True,
        **recipe: str | float,
    ) -> Session:
        """Loads the plan on a device, by default the best GPU. Without `trains`, no memory goes to gradients.

        `recipe` takes the flags of `hlx-run --train` that change a step: optimizer, lr, beta1, beta2, epsilon,
        momentum, weight_decay, clip, dropout and dpo_beta.
        """
        optimizer = str(recipe.get("optimizer", "")).lower()
        wanted = ["forward", "evaluate", *(["gradients", "update", f"update_{optimizer}"] if trains else [])]
        entries = [entry for entry in wanted if self.core.has_entry(entry)]
        core = _core.Session(
            self.core, -1 if device is None else device, target, seed, entries, self.core.has_entry("sample_few")
        )
        # The optimizer goes first, since it brings defaults for the others.
        for name in sorted(recipe, key=lambda name: name != "optimizer"):
            core.configure(name.replace("_", "-"), str(recipe[name]))
        return Session(self, core)
