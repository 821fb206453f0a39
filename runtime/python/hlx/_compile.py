from __future__ import annotations

import os
import re
import subprocess
import tempfile
import warnings
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hlx import _tools
from hlx._core import Error
from hlx._plan import Plan

if TYPE_CHECKING:
    import torch

FlagValue = str | float | bool | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None


def as_words(flags: Mapping[str, FlagValue]) -> list[str]:
    words = []
    for name, value in flags.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            words.append(flag)
        elif value is not None and value is not False:
            words += [f"{flag}={item}" for item in (value if isinstance(value, list | tuple) else [value])]
    return words


def run_compiler(words: list[str]) -> None:
    done = subprocess.run([_tools.FOLDER / "hlxc", *words], capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode:
        raise Error(done.stderr.strip() or f"hlxc ended with status {done.returncode}")
    for line in done.stderr.splitlines():
        if line.startswith("hlxc: ") and "warning: " in line:
            warnings.warn(line, stacklevel=3)


def compile(
    model: str | os.PathLike[str] | torch.nn.Module,
    example_inputs: Any = None,
    *,
    output: str | os.PathLike[str] | None = None,
    dims: Mapping[str, int] | None = None,
    **flags: FlagValue,
) -> Plan:
    """Compiles whatever `hlxc` takes, or a module with a batch of its inputs: a tensor, a tuple or a dict of them.

    `flags` are those of `hlxc`, as in `lora=16, weight_type="q4_k", recompute=True`; a list repeats its flag. Without
    `output`, the plan's file lasts as long as the result.
    """
    module = None if isinstance(model, str | os.PathLike) else model
    if (module is None) != (example_inputs is None):
        raise TypeError("a module needs example_inputs, and a file or a folder takes none")
    if module is not None and flags.get("lora"):
        raise ValueError("the module would have no place for adapters; add them with PEFT before compiling it")
    words = as_words({**flags, "dim": [f"{name}={size}" for name, size in (dims or {}).items()]})
    plan_folder = tempfile.TemporaryDirectory(prefix="hlx-")
    path = Path(plan_folder.name, "plan.hlx") if output is None else output
    try:
        with tempfile.TemporaryDirectory(prefix="hlx-") as scratch:
            source = str(model) if module is None else f"{scratch}/{type(module).__name__}.onnx"
            if module is not None:
                from hlx._torch import export

                frozen = export(module, example_inputs, Path(source))
                words += as_words({"freeze": [re.sub(r"[*?[\\]", r"\\\g<0>", name) for name in frozen]})
            run_compiler([*words, f"--output={path}", "--", source])
        plan = Plan(path, module)
    except BaseException:
        plan_folder.cleanup()
        raise
    weakref.finalize(plan, plan_folder.cleanup)
    return plan
