"""Times prefill and decode in HLX and in llama.cpp, which both get the same GGUF files on the same card.

python -m tools.benchmark.generation MODEL.gguf, from the top of the checkout, with hlxc, hlx-run and a Vulkan build of
llama-bench on the PATH. test/peers/random_gguf.py writes a model of a real shape.
"""

import argparse
import json
import tempfile
from pathlib import Path

from tools.benchmark import report
from tools.benchmark.hlx_side import Hlx, call
from tools.benchmark.workloads import DECODED_TOKENS, PROMPT_TOKENS

ENCODINGS = ["f16", "q8_0", "q6_k", "q5_k", "q4_k", "q4_0"]


def time_hlx(hlx: Hlx, model: Path) -> tuple[float, float]:
    """Tokens a second of prefill and of decode. Each is the best of two runs, since an idle GPU lowers its clocks."""
    sizes = ["--dim", "batch=1", "--dim", "sequence=16", "--dim", f"context={2 * PROMPT_TOKENS}"]
    plan = hlx.compile(model.stem, model, "--loss", "none", "--kv-cache", "f16", "--target", "coopmat2", *sizes)

    def generate(prompt: str, count: int) -> dict[str, float]:
        flags = ["--temperature", 0, "--ignore-end", "--max-tokens", count, "--json"]
        return json.loads(call("hlx-run", plan, "--generate", prompt, *flags))

    # Most tokenizers make a token of each digit and of each space.
    prompt = "7 " * (PROMPT_TOKENS // 2)
    decode = max(generate("7", DECODED_TOKENS)["decode_tokens_per_s"] for _ in range(2))
    return max(generate(prompt, 1)["prefill_tokens_per_s"] for _ in range(2)), decode


def time_llama_cpp(model: Path) -> tuple[float, float]:
    """The better of two sizes of its batches, with flash attention."""
    sizes = ["-p", PROMPT_TOKENS, "-n", DECODED_TOKENS, "-ub", f"512,{PROMPT_TOKENS}"]
    rows = json.loads(call("llama-bench", "-m", model, "-ngl", 999, "-fa", 1, "-r", 2, "-o", "json", *sizes))
    prefill, decode = (max(row["avg_ts"] for row in rows if row[count]) for count in ("n_prompt", "n_gen"))
    return prefill, decode


def main() -> None:
    parser = argparse.ArgumentParser("python -m tools.benchmark.generation", description=__doc__)
    parser.add_argument("model", type=Path, help="a GGUF file, or anything else that hlxc exports as one")
    parser.add_argument("--encoding", action="append", choices=ENCODINGS, help="repeatable; all by default")
    arguments = parser.parse_args()
    rows = []
    for encoding in arguments.encoding or ENCODINGS:
        with tempfile.TemporaryDirectory() as folder:
            model = Path(folder) / f"{encoding}.gguf"
            call("hlxc", arguments.model, "--export", model, "--weight-type", encoding)
            rows.append([encoding])
            for own, peer in zip(time_hlx(Hlx(Path(folder), 0), model), time_llama_cpp(model), strict=True):
                rows[-1] += [f"{own:,.0f}", f"{peer:,.0f}", f"{own / peer:.2f}x"]
    header = ["Tokens a second", "Prefill", "llama.cpp", "HLX's speed", "Decode", "llama.cpp", "HLX's speed"]
    print(report.table(header, rows))


if __name__ == "__main__":
    main()
