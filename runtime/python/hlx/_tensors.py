"""A plan's tensors, and the arrays that go into and come out of them."""

import enum
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from hlx import _core

Array = npt.NDArray[Any]

# In the order of hlx_type. NumPy has no bf16 or FP8, so those come as f32.
DTYPES = ["f4", "f2", "f4", "f8", "f4", "i8", "i4", "i2", "i1", "u8", "u4", "u2", "u1", "?"]


class Role(enum.IntEnum):
    """As hlx_role."""

    INPUT = 0
    OUTPUT = 1
    PARAMETER = 2
    FROZEN = 3


@dataclass(frozen=True)
class Tensor:
    name: str
    role: int
    dtype: np.dtype[Any]
    shape: tuple[int, ...]


def read(session: _core.Session, tensor: Tensor) -> Array:
    array = np.empty(tensor.shape, tensor.dtype)
    session.get(tensor.role, tensor.name, array)
    return array


def write(session: _core.Session, tensor: Tensor, value: Any) -> None:
    """Takes anything with DLPack, or that NumPy can make an array of."""
    takes_floats = tensor.dtype.kind == "f"
    if hasattr(value, "detach"):
        # PyTorch lends only tensors without a gradient, and they may be on a device of its own.
        value = value.detach().cpu().contiguous()
        value = value.float() if takes_floats and not value.is_floating_point() else value
    else:
        is_lent = hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray)
        value = np.asarray(np.from_dlpack(value) if is_lent else value, order="C")
        value = value.astype(np.float32) if takes_floats and value.dtype.kind in "biu" else value
    if tuple(value.shape) != tensor.shape:
        raise ValueError(f"{tensor.name!r} has the shape {tensor.shape} in the plan, not {tuple(value.shape)}")
    session.set(tensor.role, tensor.name, value)
