"""Times HLX and PyTorch on the same NVIDIA card, checks that their losses agree, and writes tables and a chart.

Run it from the top of the checkout, with a Python that has torch, safetensors and transformers, and with hlxc and
hlx-run on the PATH. All sides are set up at once and timed one at a time, which takes about 50 GB of GPU memory.
"""

import argparse
import json
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from tools.benchmark import report
from tools.benchmark.hlx_side import Hlx
from tools.benchmark.worker import in_own_process
from tools.benchmark.workloads import DECODING, TRAINING, Measure

# bf16 has 8 bits, and the two sides round in different places.
ALLOWED_LOSS_GAP = 0.01
OWN_SIDES = {"hlx": (), "int8": ("--matmul", "int8"), "coopmat": ("--target", "coopmat"), "unfused": ("--fuse", "none")}

in_torch = partial(in_own_process, "tools.benchmark.torch_side")


def contestants(names: list[str], hlx: Hlx) -> dict[tuple[str, str], Callable[[], Measure]]:
    """The set-up of each workload and side. PyTorch's come first, and so have left when HLX is timed."""
    peers: dict[tuple[str, str], Callable[[], Measure]] = {
        ("topk", "eager"): partial(in_torch, "prepare_top_k", hlx.seconds)
    }
    own: dict[tuple[str, str], Callable[[], Measure]] = {("topk", "hlx"): hlx.prepare_top_k}
    for name in names:
        if name in DECODING:
            peers[name, "eager"] = partial(in_torch, "prepare_decoding", name)
            own[name, "hlx"] = partial(hlx.prepare_decoding, name)
            continue
        for side in ("eager", "compiled"):
            peers[name, side] = partial(in_torch, "prepare_training", name, side == "compiled", hlx.folder, hlx.seconds)
        for side, flags in OWN_SIDES.items():
            own[name, side] = partial(hlx.prepare_training, name, side, *flags)
    return peers | own


def main() -> None:
    workloads = [*TRAINING, *DECODING]
    parser = argparse.ArgumentParser("python -m tools.benchmark", description=__doc__)
    parser.add_argument("--only", action="append", choices=workloads, help="repeatable; top-k always runs")
    parser.add_argument("--seconds", type=float, default=1.0, help="how long each side is timed")
    parser.add_argument("--output", type=Path, default=Path("build/benchmark"), help="the folder for the results")
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)

    results: report.Results = {}
    with tempfile.TemporaryDirectory() as folder:
        setups = contestants(arguments.only or workloads, Hlx(Path(folder), arguments.seconds))
        with ThreadPoolExecutor(len(setups)) as pool:
            measures = list(pool.map(lambda setup: setup(), setups.values()))
        for (name, side), measure in zip(setups, measures, strict=True):
            results.setdefault(name, {})[side] = measure()
            (arguments.output / "results.json").write_text(json.dumps(results, indent=1))

    (arguments.output / "tables.md").write_text(report.markdown(results))
    (arguments.output / "speed.svg").write_text(report.chart(results))
    print(report.markdown(results))
    for name in filter(results.__contains__, TRAINING):
        if not report.loss_gap(results[name]) <= ALLOWED_LOSS_GAP:
            raise SystemExit(f"{name}: the losses differ by {report.loss_gap(results[name]):.2%}")


if __name__ == "__main__":
    main()
