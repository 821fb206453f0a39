"""Measures what 16-bit and FP8 weights and KV caches cost a Hugging Face model, against `transformers` in f32.

tools/dev exec PYTHON test/peers/narrow_types.py distilbert/distilgpt2 TEXT_FILE

Prints a table of the greedy tokens that agree, and of the perplexity on the start of the text. The perplexity comes
from `decode`, one token at a time through the C API, so that it depends on the cache's type too.
"""

import ctypes
import tempfile
from pathlib import Path

import torch
import transformers
from language_models import NEW_TOKENS, PROMPTS, greedy, load
from peer_tools import Hlx, argument_parser, model_folder

OPTIONS = ["f32/f32", "f32/f16", "f32/fp8", "f16/f32", "f16/f16", "fp8/f32", "fp8/fp8"]
HLX_F32, HLX_I32, HLX_STATE = 0, 6, 7


class SessionOptions(ctypes.Structure):
    _fields_ = [
        ("struct_size", ctypes.c_size_t),
        ("device", ctypes.c_int32),
        ("target", ctypes.c_char_p),
        ("seed", ctypes.c_uint64),
        ("entries", ctypes.POINTER(ctypes.c_char_p)),
        ("entry_count", ctypes.c_size_t),
    ]


def decoded_logits(hlx, ids, vocabulary):
    library = ctypes.CDLL(hlx.arguments.bin.parent / "lib" / "libhlx.so")
    library.hlx_last_error.restype = ctypes.c_char_p

    def call(name, *arguments):
        if getattr(library, name)(*arguments):
            raise RuntimeError(library.hlx_last_error().decode())

    def memory(tensor):
        return ctypes.c_void_p(tensor.data_ptr()), ctypes.c_size_t(tensor.numel())

    plan, session, entries = ctypes.c_void_p(), ctypes.c_void_p(), (ctypes.c_char_p * 1)(b"decode")
    options = SessionOptions(ctypes.sizeof(SessionOptions), int(hlx.arguments.device or -1), None, 0, entries, 1)
    call("hlx_plan_open", bytes(hlx.plan), ctypes.byref(plan))
    call("hlx_session_open", plan, ctypes.byref(options), ctypes.byref(session))
    logits = torch.empty(len(ids), vocabulary)
    for position, token in enumerate(ids):
        cursor = torch.tensor([0, 0, position, token], dtype=torch.int32)
        call("hlx_session_set", session, HLX_STATE, b"$cursor", HLX_I32, *memory(cursor))
        call("hlx_session_run", session, b"decode")
        call("hlx_session_get", session, HLX_STATE, b"$logits", HLX_F32, *memory(logits[position]))
    library.hlx_session_close(session)
    library.hlx_plan_close(plan)
    return logits


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("model")
    parser.add_argument("text", type=Path)
    parser.add_argument("--tokens", type=int, default=256, help="how many the perplexity is measured on")
    parser.add_argument("--types", action="append", choices=OPTIONS, help="WEIGHTS/CACHE; repeatable; all by default")
    arguments = parser.parse_args()

    folder = model_folder(arguments.model)
    model, tokenizer = load(folder), transformers.AutoTokenizer.from_pretrained(folder)
    ids = tokenizer(arguments.text.read_text()[: 20 * arguments.tokens]).input_ids[: arguments.tokens + 1]
    expected = [token for prompt in PROMPTS for token in greedy(model, tokenizer(prompt).input_ids)]

    def perplexity(logits):
        return torch.nn.functional.cross_entropy(logits.double(), torch.tensor(ids[1:])).exp().item()

    with torch.no_grad():
        reference = perplexity(model(torch.tensor([ids[:-1]])).logits[0])
    print(f"`transformers`: perplexity {reference:.3f} on {len(ids) - 1} tokens\n")
    print(f"| Weights | KV cache | Agreement out of {len(expected)} | Perplexity | Change |\n|---|---|---|---|---|")
    for weights, cache in (option.split("/") for option in arguments.types or OPTIONS):
        with tempfile.TemporaryDirectory() as scratch:
            hlx = Hlx(arguments, scratch)
            flags = ["--loss", "none", "--weight-type", weights, "--kv-cache", cache]
            hlx.compile(folder, *flags, batch=1, sequence=1, context=max(len(ids) - 1, 64))
            actual = [token for prompt in PROMPTS for token in hlx.greedy(prompt, NEW_TOKENS)[1]]
            measured = perplexity(decoded_logits(hlx, ids[:-1], model.config.vocab_size))
        same = sum(ours == theirs for ours, theirs in zip(actual, expected, strict=True))
        print(f"| {weights} | {cache} | {same} | {measured:.3f} | {measured / reference - 1:+.2%} |", flush=True)


if __name__ == "__main__":
    main()
