"""Compiles models with HLX, and trains and runs them on any Vulkan GPU."""

from hlx._compile import compile
from hlx._core import Error, devices, version
from hlx._plan import Plan
from hlx._session import Session, Weights
from hlx._tensors import Tensor

__version__ = version()
__all__ = ["Error", "Plan", "Session", "Tensor", "Weights", "compile", "devices"]
