"""Compares HLX's token ids with those of the `tokenizers` package, and measures the speed of both.

    tools/dev build print-tokens
    tools/dev exec PYTHON test/peers/tokenizers_check.py TEXT_FILE

Downloads the tokenizers of GPT-2, SmolLM2, RoBERTa, T5, XLM-RoBERTa and BERT. So that the check needs no gated model,
the pipelines of Llama 3 and Qwen are put around GPT-2's vocabulary, and those of Llama 2 and Mistral around one that is
learnt from the file.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

PRINT_TOKENS = Path(__file__).resolve().parents[2] / "build" / "test" / "bin" / "print-tokens"
PUBLISHED = ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct", "FacebookAI/roberta-base"]
PUBLISHED += ["google-t5/t5-small", "FacebookAI/xlm-roberta-base"]
PUBLISHED += ["google-bert/bert-base-uncased", "google-bert/bert-base-multilingual-cased"]
LLAMA3_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
WORDS = [
    "The quick brown fox isn't SHE'LL we've x_1 3.14159 1234567 2e-5 ... ?! (a) [b] foo.bar()",
    "naïve Straße e\u0301 A\u030a \u212b ﬁ ½ ² Ⅻ ٣٤ ９ Привет мир Γειά שלום مرحبا नमस्ते สวัสดี",
    "你好，世界。 こんにちは カタカナ 한국어 \u1112\u1161\u11ab 😀 👩‍👩‍👧‍👦 🇯🇵 ❤️ 👍🏽 𝔘",
    "<|endoftext|> <|im_start|> <|im_end|> <mask> <s> <tool> word <|end",
]
FRAGMENTS = [
    *" ".join(WORDS).split(),
    *[" "] * 30,
    *["  ", "   ", "\n", "\n\n", " \n", "\t", "\u00a0", "\u3000", "\u2028", "\u180e", "\x85", "\u200b", "\x1c", "\x04"],
]


def mixed_text(count):
    generator = random.Random(0)
    return "".join(generator.choices(FRAGMENTS, k=count))


def split_pipeline(tokenizer, pattern, behavior="isolated", invert=False):
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(pattern), behavior, invert=invert),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )


def as_llama3(tokenizer):
    split_pipeline(tokenizer, LLAMA3_PATTERN)
    tokenizer.model.ignore_merges = True
    tokenizer.add_special_tokens(["<|begin_of_text|>"])
    begin = [("<|begin_of_text|>", tokenizer.token_to_id("<|begin_of_text|>"))]
    template = processors.TemplateProcessing(single="<|begin_of_text|> $A", special_tokens=begin)
    tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), template])


def as_qwen(tokenizer):
    split_pipeline(tokenizer, LLAMA3_PATTERN.replace("{1,3}", ""))
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.add_special_tokens(["<|im_start|>", "<|im_end|>"])


def with_other_options(tokenizer):
    tokenizer.normalizer = normalizers.NFKC()
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Digits(), pre_tokenizers.ByteLevel()])
    tokenizer.add_tokens([AddedToken("<tool>", rstrip=True), AddedToken("word", single_word=True)])


def with_inverted_split(tokenizer):
    split_pipeline(tokenizer, LLAMA3_PATTERN, "removed", invert=True)


def sentencepiece_files(folder, text):
    learner = Tokenizer(models.BPE(unk_token="<unk>", byte_fallback=True, fuse_unk=True))
    learner.pre_tokenizer = pre_tokenizers.Metaspace()
    learner.train_from_iterator([text], trainers.BpeTrainer(vocab_size=4000, special_tokens=["<unk>", "<s>"]))
    definition = json.loads(learner.to_str())
    vocabulary = definition["model"]["vocab"]
    vocabulary.update(
        {f"<0x{byte:02X}>": index for byte, index in enumerate(range(len(vocabulary), len(vocabulary) + 256))}
    )
    llama2, mistral = (Tokenizer.from_str(json.dumps(definition)) for _ in range(2))
    llama2.pre_tokenizer = None
    llama2.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    mistral.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    files = {}
    for name, tokenizer in [("llama2", llama2), ("mistral", mistral)]:
        tokenizer.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()])
        files[f"learnt as {name}"] = str(folder / f"{name}.json")
        tokenizer.save(files[f"learnt as {name}"])
    return files


def tokenizer_files(folder):
    files = {name: hf_hub_download(name, "tokenizer.json") for name in PUBLISHED}
    for change in [as_llama3, as_qwen, with_other_options, with_inverted_split]:
        tokenizer = Tokenizer.from_file(files[PUBLISHED[0]])
        change(tokenizer)
        path = str(folder / f"{change.__name__}.json")
        tokenizer.save(path)
        files[f"gpt2 {change.__name__.replace('_', ' ')}"] = path
    return files


def print_tokens(tokenizer_file, text, mode, folder):
    (folder / "text").write_bytes(text.encode())
    with tempfile.TemporaryDirectory() as cache:
        command = [PRINT_TOKENS, tokenizer_file, folder / "text", mode]
        return subprocess.run(command, env={**os.environ, "HLX_CACHE_DIR": cache}, capture_output=True, check=True)


def agree(tokenizer, output, expected):
    ids = np.frombuffer(output, np.int32).tolist()
    if ids != expected:
        first = next((i for i, (a, b) in enumerate(zip(ids, expected, strict=False)) if a != b), len(ids))
        for name, sequence in [("HLX", ids), ("tokenizers", expected)]:
            print(f"  {name} at {first}: {[tokenizer.decode([i], False) for i in sequence[first : first + 6]]}")
    return ids == expected


def check(name, path, texts, folder):
    tokenizer = Tokenizer.from_file(path)
    passed = True
    for label, text in texts.items():
        start = time.perf_counter()
        expected = tokenizer.encode(text, add_special_tokens=False).ids
        peer_seconds = time.perf_counter() - start
        done = print_tokens(path, text, "corpus", folder)
        equal = agree(tokenizer, done.stdout, expected)
        megabytes = len(text.encode()) / 1e6
        speeds = f"{megabytes / float(done.stderr):5.1f} MB/s, tokenizers {megabytes / peer_seconds:.1f}"
        print(f"{name:38} {label:6} {len(expected):8} ids {'equal' if equal else 'DIFFER'}  {speeds}")
        passed &= equal

    sample = mixed_text(2000) + "\r\n \r" + "a" * 5000 + " " * 5000
    expected = tokenizer.encode(sample).ids
    passed &= agree(tokenizer, print_tokens(path, sample, "encode", folder).stdout, expected)
    # HLX decodes ids as they go on from earlier text, so it keeps a first space.
    decoded = print_tokens(path, sample, "decode", folder).stdout.decode(errors="replace")
    if decoded.lstrip(" ") != tokenizer.decode(expected).lstrip(" "):
        print(f"{name}: the decoded text DIFFERS")
        passed = False
    return passed


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("text", type=Path, help="a UTF-8 file, such as Tiny Shakespeare")
    # Over a megabyte, so that the corpus is cut into pieces.
    parser.add_argument("--fragments", type=int, default=250_000, help="in the text of mixed scripts")
    arguments = parser.parse_args()
    texts = {"file": arguments.text.read_text("utf-8"), "mixed": mixed_text(arguments.fragments)}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = tokenizer_files(folder) | sentencepiece_files(folder, texts["file"])
        results = [check(name, path, texts, folder) for name, path in files.items()]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
