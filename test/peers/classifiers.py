"""Compares DistilBERT's classifiers in HLX with `transformers`: predictions, and fine-tuning from the base model.

tools/dev exec PYTHON test/peers/classifiers.py
"""

import json
import tempfile

import torch
import transformers
from peer_tools import Hlx, Verdicts, argument_parser, model_folder

TUNED, BASE = "distilbert/distilbert-base-uncased-finetuned-sst-2-english", "distilbert/distilbert-base-uncased"
RECORDS = [
    {"text": "A warm, funny film that never outstays its welcome.", "label": "good"},
    {"text": "Two hours that I will not get back.", "label": "bad"},
    {"text": "The café scenes are lovely.", "text_pair": "So is the score.", "label": "good"},
    {"text": "Dull, loud, and far longer than any story this thin has a right to be, by an hour.", "label": "bad"},
]
LABELS, BATCH, SEQUENCE, RATE = ["bad", "good"], 2, 16, 2e-5
# Rounding in f32 sums. Adam's steps do not shrink with the gradient, so they enlarge it.
PREDICTION_TOLERANCE, TRAINED_TOLERANCE = 1e-4, 1e-3


def encode(folder, records):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    options = {"padding": "max_length", "truncation": True, "max_length": SEQUENCE, "return_tensors": "pt"}
    rows = [tokenizer(record["text"], record.get("text_pair"), **options) for record in records]
    return {name: torch.cat([row[name] for row in rows]) for name in ("input_ids", "attention_mask")}


def load(folder):
    return transformers.AutoModelForSequenceClassification.from_pretrained(folder).eval()


def compare_predictions(hlx, data, verdicts):
    folder = model_folder(TUNED)
    hlx.compile(folder, "--loss", "none", batch=BATCH, sequence=SEQUENCE)
    answers = [json.loads(line) for line in hlx.run("--predict", "--data", data).splitlines()]
    model = load(folder)
    expected = model(**encode(folder, RECORDS)).logits.detach().softmax(-1)
    actual = torch.tensor([answer["probabilities"] for answer in answers])
    verdicts.close("probabilities", actual, expected, PREDICTION_TOLERANCE)
    names = [answer["label"] for answer in answers]
    verdicts.record("labels", names == [model.config.id2label[row] for row in expected.argmax(-1).tolist()], names)


def compare_training(hlx, data, steps, verdicts):
    folder, start, metrics = model_folder(BASE), hlx.folder / "start", hlx.folder / "metrics.jsonl"
    labels = ["--labels", ",".join(LABELS)]
    hlx.compile(folder, *labels, batch=BATCH, sequence=SEQUENCE)
    recipe = ["--train", "--data", data, "--no-shuffle", "--dropout", 0, "--clip", 0]
    # A step at a rate of zero saves the head that HLX draws, for `transformers` to start from.
    hlx.run(*recipe, "--steps", 1, "--lr", 0, "--checkpoint", hlx.checkpoint)
    hlx.tool("hlxc", folder, *labels, "--weights", hlx.checkpoint, "--export", start)
    hlx.run(*recipe, "--steps", steps, "--lr", RATE, "--no-checkpoint", "--metrics", metrics)
    actual = torch.tensor([json.loads(line)["loss"] for line in metrics.read_text().splitlines()])

    model, expected = load(start), []
    optimizer = torch.optim.Adam(model.parameters(), RATE)
    for step in range(steps):
        records = RECORDS[step * BATCH % len(RECORDS) :][:BATCH]
        classes = torch.tensor([model.config.label2id[record["label"]] for record in records])
        optimizer.zero_grad()
        loss = model(**encode(start, records), labels=classes).loss
        loss.backward()
        optimizer.step()
        expected.append(loss.item())
    verdicts.close(f"loss, {expected[0]:.3f} to {expected[-1]:.3f}", actual, torch.tensor(expected), TRAINED_TOLERANCE)


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--steps", type=int, default=20)
    arguments, verdicts = parser.parse_args(), Verdicts()
    with tempfile.TemporaryDirectory() as scratch:
        hlx = Hlx(arguments, scratch)
        data = hlx.folder / "records.jsonl"
        data.write_text("".join(json.dumps(record) + "\n" for record in RECORDS))
        compare_predictions(hlx, data, verdicts)
        compare_training(hlx, data, arguments.steps, verdicts)
    verdicts.exit()


if __name__ == "__main__":
    main()
