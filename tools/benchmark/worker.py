"""Runs each of torch_side's contestants in a process, so that its peak memory is its own and is freed after."""

import multiprocessing
from multiprocessing.connection import Connection
from typing import Any

from tools.benchmark.workloads import Measure


def serve(pipe: Connection, function: str, arguments: tuple[Any, ...]) -> None:
    from tools.benchmark import torch_side  # Only the workers need PyTorch.

    measure = getattr(torch_side, function)(*arguments)
    pipe.send("ready")
    pipe.recv()
    pipe.send(measure())


def in_own_process(function: str, *arguments: object) -> Measure:
    context = multiprocessing.get_context("spawn")
    pipe, other_end = context.Pipe()
    worker = context.Process(target=serve, args=(other_end, function, arguments))
    worker.start()
    other_end.close()
    pipe.recv()

    def measure() -> dict[str, Any]:
        pipe.send("go")
        result = pipe.recv()
        worker.join()
        return result

    return measure
