"""Compares chat fine-tuning with that of `transformers` and PEFT: the tokens, the time to prepare them, and the losses.

tools/dev exec PYTHON test/peers/chat_tuning.py TEXT_FILE

The conversations are made of the file's lines. The model's template must be ChatML, which gives the labels here.
"""

import json
import os
import random
import re
import tempfile
import time
from pathlib import Path

import torch
from peer_tools import Hlx, Verdicts, argument_parser, model_folder
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer

SEQUENCE, RANK, LEARNING_RATE = 48, 4, 1e-3
TARGETS = ["q_proj", "v_proj"]
ANSWER = re.compile(r"<\|im_start\|>assistant\n(.*?<\|im_end\|>)", re.S)


def conversations(lines, count, roles, lines_per_turn):
    generator = random.Random(0)

    def turn(role):
        start = generator.randrange(len(lines))
        return {"role": role, "content": "\n".join(lines[start : start + lines_per_turn])}

    return [[{"role": "system", "content": "Recite."}, *map(turn, roles)] for _ in range(count)]


def write_records(path, chats):
    path.write_text("".join(json.dumps({"messages": chat}) + "\n" for chat in chats))
    return path


def labelled(tokenizer, chat):
    text = tokenizer.apply_chat_template(chat, tokenize=False)
    encoded = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
    answers = [match.span(1) for match in ANSWER.finditer(text)]
    trained = [int(any(a < end and begin < b for a, b in answers)) for begin, end in encoded["offset_mapping"]]
    return {"tokens": encoded["input_ids"], "trained": trained}


def compare_preparation(hlx, tokenizer, chats, verdicts):
    data = write_records(hlx.folder / "large.jsonl", chats)
    start = time.perf_counter()
    shown = hlx.run("--show-data", "--json", "--data", data).splitlines()
    middle = time.perf_counter()
    expected = []
    for first in range(0, len(chats), 1000):
        expected += tokenizer.apply_chat_template(chats[first : first + 1000], return_dict=True)["input_ids"]
    ours, theirs = middle - start, time.perf_counter() - middle
    times = f"{data.stat().st_size / 1e6:.0f} MB in {ours:.1f} s, transformers {theirs:.1f} s"
    verdicts.record("tokens", [json.loads(line)["tokens"] for line in shown] == expected, times)
    agree = [json.loads(line) for line in shown[:200]] == [labelled(tokenizer, chat) for chat in chats[:200]]
    verdicts.record("trained tokens", agree, "of the first 200 records")


def compare_losses(hlx, model, tokenizer, chats, verdicts):
    data, metrics = write_records(hlx.folder / "chat.jsonl", chats), hlx.folder / "metrics.jsonl"
    recipe = [
        "--steps",
        len(chats),
        "--lr",
        LEARNING_RATE,
        "--optimizer",
        "adam",
        "--schedule",
        "constant",
        "--clip",
        0,
    ]
    hlx.run("--train", "--data", data, "--no-shuffle", "--no-packing", "--no-checkpoint", "--metrics", metrics, *recipe)
    losses = torch.tensor([json.loads(line)["loss"] for line in metrics.read_text().splitlines()])

    optimizer = torch.optim.Adam([weight for weight in model.parameters() if weight.requires_grad], LEARNING_RATE)
    expected = []
    for record in (labelled(tokenizer, chat) for chat in chats):
        ids = torch.tensor([record["tokens"]])
        loss = model(input_ids=ids, labels=ids.masked_fill(torch.tensor([record["trained"]]) == 0, -100)).loss
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        expected.append(loss.item())
    error = float((losses - torch.tensor(expected)).abs().max())
    verdicts.record(f"{len(chats)} losses", error <= 1e-3, f"off by at most {error:.1e} (limit 1e-03)")


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--records", type=int, default=50_000, help="to prepare; each has about 2 KB")
    parser.add_argument("--steps", type=int, default=20)
    arguments, verdicts = parser.parse_args(), Verdicts()
    lines = [line for line in arguments.text.read_text("utf-8").splitlines() if line]
    source = model_folder(arguments.model)
    tokenizer = AutoTokenizer.from_pretrained(source)
    torch.manual_seed(0)
    base = AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
    model = get_peft_model(base, LoraConfig(r=RANK, lora_alpha=RANK, target_modules=TARGETS))

    with tempfile.TemporaryDirectory() as folder:
        os.environ["HLX_CACHE_DIR"] = folder
        hlx = Hlx(arguments, folder)
        model.save_pretrained(hlx.folder / "adapters")
        lora = ["--lora", RANK, "--lora-target", ",".join(TARGETS), "--weights", hlx.folder / "adapters"]
        hlx.compile(source, "--no-generate", *lora, batch=1, sequence=SEQUENCE)
        compare_preparation(
            hlx, tokenizer, conversations(lines, arguments.records, ["user", "assistant"] * 3, 8), verdicts
        )
        short = conversations(lines, 10 * arguments.steps, ["user", "assistant"], 1)
        short = [chat for chat in short if len(labelled(tokenizer, chat)["tokens"]) <= SEQUENCE][: arguments.steps]
        if short:
            compare_losses(hlx, model, tokenizer, short, verdicts)
    verdicts.exit()


if __name__ == "__main__":
    main()
