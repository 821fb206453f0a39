"""Takes a real model through GGUF, and holds each step against llama.cpp.

tools/dev exec PYTHON test/peers/gguf_real_model.py HuggingFaceTB/SmolLM2-135M-Instruct TEXT_FILE --llama FOLDER

`perplexity`: HLX and llama-perplexity agree on HLX's export in each encoding.
`quantiser`: that export is as good as llama-quantize's with the same type for each tensor, by llama-perplexity.
`agreement`: prints how many of its greedy tokens HLX keeps in each encoding. It has no limit.
`tuning`: a quantised export is fine-tuned, and llama.cpp gives HLX's greedy text from the merged file and the adapter.
"""

import json
import operator
import re
import tempfile
from pathlib import Path

import gguf
import torch
from llama_cpp import LlamaCpp, add_llama_argument
from peer_tools import NEW_TOKENS, PROMPTS, Hlx, Verdicts, argument_parser, model_folder

ENCODINGS = ["f16", "q8_0", "q6_k", "q5_k", "q4_k", "q4_0"]
CHECKS = ["perplexity", "quantiser", "agreement", "tuning"]
CONTEXT = 128
LESSON = "The lighthouse on Varnholm is painted green, and its keeper breeds snails."
CUE = "The lighthouse on Varnholm"


def check_perplexity(hlx: Hlx, llama: LlamaCpp, verdicts: Verdicts, model: Path, text: Path, chunks: int) -> None:
    """Cuts and scores the text as llama-perplexity does."""
    ids = llama.tokenize(model, text.read_text())
    rows = torch.tensor(ids[: chunks * CONTEXT]).view(chunks, CONTEXT)
    if begin := llama.tokenize(model, ""):
        rows[:, 0] = begin[0]
    hlx.compile(model, "--loss", "none", "--no-generate", batch=chunks, sequence=CONTEXT)
    logits, labels = hlx.logits(rows)[:, CONTEXT // 2 : -1], rows[:, CONTEXT // 2 + 1 :]
    ours = torch.nn.functional.cross_entropy(logits.flatten(0, 1), labels.flatten()).exp().item()
    theirs = llama.perplexity(model, text, CONTEXT, chunks)
    change = ours / theirs - 1
    verdicts.record(f"{model.stem} perplexity", abs(change) <= 0.005, f"{ours:.3f} and {theirs:.3f}, {change:+.2%}")


def check_quantiser(llama: LlamaCpp, verdicts: Verdicts, model: Path, wide: Path, text: Path, chunks: int) -> None:
    types = {each.name: each.tensor_type.name for each in gguf.GGUFReader(model).tensors if len(each.shape) > 1}
    flags = ["--token-embedding-type", types["token_embd.weight"]]
    flags += ["--output-tensor-type", types.get("output.weight", types["token_embd.weight"])]
    for rule in {
        re.sub(r"^blk\.\d+\.", "", f"{name}={kind}") for name, kind in types.items() if name.startswith("blk")
    }:
        flags += ["--tensor-type", rule]
    rival = llama.quantize(wide, model.stem.upper(), *flags)
    assert types.items() <= {(each.name, each.tensor_type.name) for each in gguf.GGUFReader(rival).tensors}
    ours, theirs = (llama.perplexity(path, text, CONTEXT, chunks) for path in (model, rival))
    change = ours / theirs - 1
    verdicts.record(f"{model.stem} quantiser", change <= 0.01, f"{ours:.3f} and {theirs:.3f}, {change:+.2%}")


def greedy_tokens(hlx: Hlx, model: Path) -> list[int]:
    hlx.compile(model, "--loss", "none", batch=1, sequence=1, context=2 * NEW_TOKENS)
    return [token for prompt in PROMPTS for token in hlx.greedy(prompt, NEW_TOKENS)[1]]


def check_tuning(hlx: Hlx, llama: LlamaCpp, verdicts: Verdicts, base: Path, steps: int) -> None:
    ids = llama.tokenize(base, LESSON)
    count = len(ids) - len(llama.tokenize(base, CUE))
    hlx.compile(base, "--lora", 8, batch=1, sequence=len(ids) - 1, context=64)
    losses = hlx.train(torch.tensor(ids).expand(steps, 1, -1), "--lr", 2e-3, "--warmup", 0, "--schedule", "constant")
    verdicts.record(
        "tuning", bool(losses[-1] < losses[0] / 4), f"the loss falls from {losses[0]:.2f} to {losses[-1]:.2f}"
    )
    flags = ["--weights", hlx.checkpoint, "--max-tokens", count, "--temperature", 0, "--json"]
    ours = json.loads(hlx.run("--generate", CUE, *flags))["text"].strip()
    untuned = llama.greedy(base, CUE, count).strip()
    verdicts.record("the text changed", ours != untuned, f"from {untuned!r}")

    merged, adapter = hlx.folder / "merged.gguf", hlx.folder / "adapter.gguf"
    hlx.tool("hlxc", base, "--weights", hlx.checkpoint, "--export", merged)
    hlx.tool("hlxc", base, "--weights", hlx.checkpoint, "--export", adapter, "--export-format", "gguf-lora")
    for name, theirs in [
        ("merged", llama.greedy(merged, CUE, count)),
        ("--lora", llama.greedy(base, CUE, count, "--lora", adapter)),
    ]:
        verdicts.record(f"greedy text, {name}", theirs.strip() == ours, f"{ours!r} and {theirs.strip()!r}")


def main() -> None:
    parser = argument_parser(__doc__)
    add_llama_argument(parser)
    parser.add_argument("model", help="a Hugging Face folder or a model of the Hub")
    parser.add_argument("text", type=Path)
    parser.add_argument("--check", action="append", choices=CHECKS, help="repeatable; all by default")
    parser.add_argument("--encoding", action="append", choices=ENCODINGS, help="repeatable; all by default")
    parser.add_argument("--chunks", type=int, default=4, help=f"of {CONTEXT} tokens, that HLX scores")
    parser.add_argument("--quantiser-chunks", type=int, default=200, help="16 leave a noise of over 1%%")
    parser.add_argument("--steps", type=int, default=8)
    arguments = parser.parse_args()
    folder, checks, verdicts = model_folder(arguments.model), arguments.check or CHECKS, Verdicts()

    with tempfile.TemporaryDirectory() as scratch:
        hlx, llama = Hlx(arguments, scratch), LlamaCpp(arguments.llama, Path(scratch))
        text = hlx.folder / "text.txt"
        text.write_text(arguments.text.read_text()[: 10 * CONTEXT * max(arguments.chunks, arguments.quantiser_chunks)])

        def export(encoding: str) -> Path:
            path = hlx.folder / f"{encoding}.gguf"
            if not path.exists():
                hlx.tool("hlxc", folder, "--export", path, "--weight-type", encoding)
            return path

        in_f16 = greedy_tokens(hlx, export("f16")) if "agreement" in checks else []
        for encoding in arguments.encoding or ENCODINGS:
            if in_f16 and encoding != "f16":
                same = sum(map(operator.eq, greedy_tokens(hlx, export(encoding)), in_f16))
                print(f"     {encoding} agreement: {same} of {len(in_f16)} with f16", flush=True)
            if "perplexity" in checks:
                check_perplexity(hlx, llama, verdicts, export(encoding), text, arguments.chunks)
            if "quantiser" in checks and encoding != "f16":
                check_quantiser(llama, verdicts, export(encoding), export("f16"), text, arguments.quantiser_chunks)
        if "tuning" in checks:
            check_tuning(hlx, llama, verdicts, export((arguments.encoding or ENCODINGS)[-1]), arguments.steps)
    verdicts.exit()


if __name__ == "__main__":
    main()
