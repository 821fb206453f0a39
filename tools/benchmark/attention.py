"""Times attention's kernels beside FlashAttention 2, which uses the matrix instructions that Vulkan can reach.

python -m tools.benchmark.attention, from the top of the checkout, with hlxc and hlx-run on the PATH. Any further
arguments go to hlxc.
"""

import argparse
import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.benchmark import report
from tools.benchmark.hlx_side import Hlx
from tools.benchmark.worker import in_own_process
from tools.benchmark.workloads import ATTENTION, Attention, Measure


def prepare_hlx(hlx: Hlx, shape: Attention, flags: list[str]) -> Measure:
    """Attention is timed inside the training step of one layer."""
    heads = {"heads": shape.heads, "kv_heads": shape.key_heads, "head_size": shape.head_size}
    # With a bias, the backward pass would also sum its gradient, which the peer's does not.
    attention = {"kind": "causal" if shape.is_causal else "bidirectional", "bias": False, **heads}
    spec = hlx.folder / f"{shape}.yaml"
    spec.write_text(json.dumps({"layers": 1, "width": 256, "vocabulary": 260, "attention": attention}))
    sizes = ["--dim", f"batch={shape.batch}", "--dim", f"sequence={shape.length}"]
    bench = hlx.bench(hlx.compile(spec.stem, spec, "--no-generate", "--target", "coopmat2", *sizes, *flags))

    def measure() -> dict[str, float]:
        kernels = [kernel for kernel in bench()["kernels"] if kernel["name"].startswith("attention")]
        backward = sum(kernel["ms"] for kernel in kernels if kernel["name"].startswith("attention_grad"))
        return {"forward": sum(kernel["ms"] for kernel in kernels) - backward, "backward": backward}

    return measure


def main() -> None:
    parser = argparse.ArgumentParser("python -m tools.benchmark.attention", description=__doc__)
    parser.add_argument("--seconds", type=float, default=0.3, help="how long each side is timed")
    arguments, flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        hlx = Hlx(Path(folder), arguments.seconds)
        pending = pool.map(lambda shape: prepare_hlx(hlx, shape, flags), ATTENTION)
        peer = in_own_process("tools.benchmark.torch_side", "prepare_attention", arguments.seconds)()
        own = [measure() for measure in list(pending)]
    rows = [[str(shape)] for shape in ATTENTION]
    for row, times in zip(rows, own, strict=True):
        for direction, ms in times.items():
            peer_ms = peer[row[0]][direction]
            row += [f"{1e3 * ms:.0f} ({peer_ms / ms:.2f}x)", f"{1e3 * peer_ms:.0f}"]
    print(report.table(["Microseconds (HLX's speed)", "Forward", "Peer", "Backward", "Peer"], rows))


if __name__ == "__main__":
    main()
