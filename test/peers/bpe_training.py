"""Learns a byte-level BPE with hlx-tokenizer and with `tokenizers`, and compares their time and their compression.

    tools/dev exec PYTHON test/peers/bpe_training.py TEXT_FILE

Both learn from the same text, in pieces of a megabyte. The last twentieth of the file is held out to count tokens on.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tokenizers import Tokenizer, models, pre_tokenizers, trainers

HLX_TOKENIZER = Path(__file__).resolve().parents[2] / "build" / "bin" / "hlx-tokenizer"
PIECE = 1 << 20


def learn_with_hlx(text, size, folder):
    (folder / "text.txt").write_text(text, "utf-8")
    command = [HLX_TOKENIZER, "train", "text.txt", "--vocabulary", str(size), "-o", "tokenizer.json"]
    subprocess.run(command, cwd=folder, check=True)
    return Tokenizer.from_file(str(folder / "tokenizer.json"))


def learn_with_package(text, size, _folder):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    options = {"special_tokens": ["<|endoftext|>"], "initial_alphabet": pre_tokenizers.ByteLevel.alphabet()}
    trainer = trainers.BpeTrainer(vocab_size=size, show_progress=False, **options)
    tokenizer.train_from_iterator((text[start : start + PIECE] for start in range(0, len(text), PIECE)), trainer)
    return tokenizer


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("text", type=Path)
    parser.add_argument("--vocabulary", type=int, default=32_000)
    arguments = parser.parse_args()
    text = arguments.text.read_text("utf-8")
    cut, counts = len(text) * 19 // 20, []
    for name, learn in [("HLX", learn_with_hlx), ("tokenizers", learn_with_package)]:
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            tokenizer = learn(text[:cut], arguments.vocabulary, Path(folder))
            seconds = time.perf_counter() - start
        counts.append(len(tokenizer.encode(text[cut:]).ids))
        print(f"{name:10} {seconds:6.2f} s, {tokenizer.get_vocab_size()} tokens; the held-out text takes {counts[-1]}")
    return 0 if counts[0] <= 1.01 * counts[1] else 1


if __name__ == "__main__":
    sys.exit(main())
