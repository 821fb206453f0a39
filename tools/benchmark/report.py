"""Turns the benchmark's results into Markdown tables and an SVG chart."""

from typing import Any

from tools.benchmark.workloads import DECODING, FINE_TUNING, TOP_K_COLUMNS, TOP_K_ROWS, TRAINING

# By workload and then by side.
Results = dict[str, dict[str, dict[str, Any]]]

SIDES = {
    "hlx": ("HLX", "#1f6feb"),
    "int8": ("HLX --matmul int8", "#0b4aa8"),
    "compiled": ("PyTorch bf16, compiled, CUDA graph", "#ee4c2c"),
    "eager": ("PyTorch bf16, eager", "#f4a896"),
    "coopmat": ("HLX --target coopmat", "#79b0f7"),
    "unfused": ("HLX --fuse none", "#b6c2cf"),
}


def step_ms(result: dict[str, Any]) -> float:
    return result["step_ms"] if "step_ms" in result else result["ms"]


def loss_gap(sides: dict[str, dict[str, Any]]) -> float:
    """The largest relative difference from eager PyTorch, over the first steps of each side that skips none."""
    reference = sides["eager"]["first_losses"]
    return max(
        abs(loss / expected - 1)
        for side, result in sides.items()
        # An f16 target may skip steps while it finds its loss scale.
        for loss, expected in zip(result["first_losses"][: 1 if side == "coopmat" else None], reference, strict=False)
    )


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) + "\n" if rows else ""


def markdown(results: Results) -> str:
    peer, own = results["topk"]["eager"], results["topk"]["hlx"]
    bandwidth = peer["copy_bytes_per_s"]
    text = f"{peer['device']}, PyTorch {peer['version']}. A device copy moves {bandwidth / 1e12:.2f} TB/s.\n\n"

    trained = {name: results[name] for name in TRAINING if name in results}
    text += table(
        ["ms a step", *(label for label, _ in SIDES.values()), "HLX's speed over compiled"],
        [
            [name, *(f"{step_ms(sides[side]):.3g}" for side in SIDES)]
            + [f"{step_ms(sides['compiled']) / step_ms(sides['hlx']):.2f}x"]
            for name, sides in trained.items()
        ],
    )
    text += table(
        ["Workload", "Dispatches", "HLX's memory", "Compiled PyTorch's peak", "Largest gap between losses"],
        [
            [name, str(sides["hlx"]["dispatches"]), f"{sides['hlx']['device_bytes'] / 2**30:.2f} GiB"]
            + [f"{sides['compiled']['bytes'] / 2**30:.2f} GiB", f"{loss_gap(sides):.2%}"]
            for name, sides in trained.items()
        ],
    )
    share = 4e3 * TOP_K_ROWS * TOP_K_COLUMNS / own["compute_ms"] / bandwidth
    text += table(
        ["Softmax + top-10", "HLX", "PyTorch", "HLX's speed", "Share of the copy's bandwidth"],
        [
            [f"{TOP_K_ROWS} x {TOP_K_COLUMNS}", f"{own['compute_ms']:.3f} ms", f"{peer['ms']:.2f} ms"]
            + [f"{peer['ms'] / own['compute_ms']:.1f}x", f"{share:.0%}"]
        ],
    )
    decoded = []
    for name in filter(results.__contains__, DECODING):
        rate, peer = results[name]["hlx"]["decode_tokens_per_s"], results[name]["eager"]
        share = 2 * peer["parameters"] * rate / bandwidth
        decoded.append([name, f"{rate:,.0f}", f"{peer['tokens_per_s']:,.0f}", f"{share:.0%}"])
    return text + table(["Tokens a second", "HLX", "transformers", "HLX's share of the copy's bandwidth"], decoded)


def fine_tuning_table(results: Results) -> str:
    rows = []
    for name, sides in results.items():
        workload, peer, own = FINE_TUNING[name], sides["peer"], [sides["hlx"], sides["int8"]]
        rows.append(
            [f"{name}, {workload.batch} x {workload.length}"]
            + [f"{side['step_ms']:.1f} ({peer['ms'] / side['step_ms']:.2f}x)" for side in own]
            + [f"{peer['ms']:.1f}" + ("" if workload.is_compiled else ", eager")]
            + [f"{size / 2**30:.1f}" for size in (own[0]["device_bytes"], peer["bytes"])]
        )
    header = ["ms a step (HLX's speed)", "HLX", "HLX --matmul int8", "Peer, bf16", "HLX's GiB", "Peer's GiB"]
    return f"{peer['setting']}.\n\n{table(header, rows)}"


def chart(results: Results) -> str:
    """For each training workload, a bar for each side's speed relative to the fastest."""
    left, longest, y = 250, 380, 10
    parts = []
    for name in filter(results.__contains__, TRAINING):
        times = {side: step_ms(results[name][side]) for side in SIDES}
        y += 24
        parts.append(f'<text x="10" y="{y}" font-weight="bold">{name}: longer is faster</text>')
        for side, (label, colour) in SIDES.items():
            y += 20
            length = longest * min(times.values()) / times[side]
            parts.append(f'<text x="{left - 8}" y="{y}" text-anchor="end">{label}</text>')
            parts.append(f'<rect x="{left}" y="{y - 12}" width="{length:.1f}" height="15" fill="{colour}"/>')
            parts.append(f'<text x="{left + length + 6:.1f}" y="{y}">{times[side]:.3g} ms</text>')
    size = f'width="{left + longest + 80}" height="{y + 20}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])
