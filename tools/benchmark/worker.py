"""Runs each of PyTorch's contestants in a process, so that its peak memory is its own and is freed after."""

import importlib
import multiprocessing
from multiprocessing.connection import Connection
from typing import Any

from tools.benchmark.workloads import Measure


def serve(pipe: Connection, module: str, function: str, arguments: tuple[Any, ...]) -> None:
    measure = getattr(importlib.import_module(module), function)(*arguments)
    pipe.send("ready")
    pipe.recv()
    pipe.send(measure())


def in_own_process(module: str, function: str, *arguments: object) -> Measure:
    """The function goes by name, so that only the workers import PyTorch."""
    context = multiprocessing.get_context("spawn")
    pipe, other_end = context.Pipe()
    worker = context.Process(target=serve, args=(other_end, module, function, arguments))
    worker.start()
    other_end.close()
    pipe.recv()

    def measure() -> dict[str, Any]:
        pipe.send("go")
        result = pipe.recv()
        worker.join()
        return result

    return measure
