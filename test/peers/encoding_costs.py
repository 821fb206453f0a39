"""Measures what narrow and quantised weights and KV caches cost a model, against the same model in f32.

tools/dev exec PYTHON test/peers/encoding_costs.py distilbert/distilgpt2 TEXT_FILE
tools/dev exec PYTHON test/peers/encoding_costs.py models/shakespeare-char.yaml TEXT_FILE --weights run.safetensors

Prints a table of the greedy tokens that agree, of the perplexity on the end of the text, and of the speed of decoding.
The perplexity comes from `decode`, one token at a time through the C API, so that it depends on the cache's type too.
"""

import ctypes
import itertools
import json
import tempfile
from pathlib import Path

import torch
from peer_tools import NEW_TOKENS, PROMPTS, Hlx, argument_parser, model_folder

OPTIONS = ["f32/f16", "f32/fp8", "f16/f32", "f16/f16", "fp8/f32", "fp8/fp8"]
OPTIONS += [f"{weights}/f32" for weights in ("bf16", "q8_0", "q6_k", "q5_k", "q4_k", "q4_0")]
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


class TensorInfo(ctypes.Structure):
    _fields_ = [
        ("name", ctypes.c_char_p),
        ("role", ctypes.c_int32),
        ("type", ctypes.c_int32),
        ("rank", ctypes.c_size_t),
        ("shape", ctypes.c_void_p),
        ("element_count", ctypes.c_size_t),
    ]


def perplexity(hlx, ids, context):
    """Each run of `context` tokens starts from an empty cache."""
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
    info = TensorInfo()
    call("hlx_plan_find_tensor", plan, HLX_STATE, b"$logits", ctypes.byref(info))
    logits, losses = torch.empty(info.element_count), []
    for index, (token, following) in enumerate(itertools.pairwise(ids)):
        cursor = torch.tensor([0, 0, index % context, token], dtype=torch.int32)
        call("hlx_session_set", session, HLX_STATE, b"$cursor", HLX_I32, *memory(cursor))
        call("hlx_session_run", session, b"decode")
        call("hlx_session_get", session, HLX_STATE, b"$logits", HLX_F32, *memory(logits))
        losses.append(-logits.double().log_softmax(0)[following])
    library.hlx_session_close(session)
    library.hlx_plan_close(plan)
    return torch.stack(losses).mean().exp().item()


def tokens_per_second(hlx: Hlx, count: int) -> float:
    result = json.loads(hlx.run("--generate", PROMPTS[0], "--max-tokens", count, "--ignore-end", "--json"))
    return result["decode_tokens_per_s"]


def encode(model, text):
    if not (model / "tokenizer.json").exists():
        return list(text.encode())
    from tokenizers import Tokenizer

    return Tokenizer.from_file(str(model / "tokenizer.json")).encode(text).ids


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("model", help="a spec, a Hugging Face folder or a model of the Hub")
    parser.add_argument("text", type=Path)
    parser.add_argument("--weights", help="a checkpoint")
    parser.add_argument("--tokens", type=int, default=4096, help="how many the perplexity is measured on")
    parser.add_argument("--context", type=int, default=256)
    parser.add_argument("--types", action="append", choices=OPTIONS, help="WEIGHTS/CACHE; repeatable; all by default")
    arguments = parser.parse_args()
    model = model_folder(arguments.model)
    ids = encode(model, arguments.text.read_text()[-20 * arguments.tokens :])[-arguments.tokens - 1 :]

    print(f"| Weights | KV cache | Agreement out of {len(PROMPTS) * NEW_TOKENS} | Perplexity | Change | Tokens/s |")
    print("|---|---|---|---|---|---|")
    reference = None
    for weights, cache in (option.split("/") for option in ["f32/f32", *(arguments.types or OPTIONS)]):
        with tempfile.TemporaryDirectory() as scratch:
            hlx = Hlx(arguments, scratch)
            flags = ["--loss", "none", "--weight-type", weights, "--kv-cache", cache]
            flags += ["--weights", arguments.weights] if arguments.weights else []
            hlx.compile(model, *flags, batch=1, sequence=1, context=arguments.context)
            tokens = [token for prompt in PROMPTS for token in hlx.greedy(prompt, NEW_TOKENS)[1]]
            measured = perplexity(hlx, ids, arguments.context)
            speed = tokens_per_second(hlx, arguments.context // 2)
        reference = reference or (tokens, measured)
        same = sum(ours == theirs for ours, theirs in zip(tokens, reference[0], strict=True))
        change = measured / reference[1] - 1
        print(f"| {weights} | {cache} | {same} | {measured:.4f} | {change:+.3%} | {speed:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
