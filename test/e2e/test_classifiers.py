"""Classifiers on records of texts and labels."""

import json

import numpy as np
from folders import FolderTest
from harness import load_tensors, run, save_tensors

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "good", "bad", "very", "film"]
TOKENIZER = {
    "model": {"type": "WordPiece", "vocab": {word: index for index, word in enumerate(WORDS)}, "unk_token": "[UNK]"},
    "pre_tokenizer": {"type": "BertPreTokenizer"},
    "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
    "added_tokens": [],
}
BERT = {"model_type": "bert", "vocab_size": 8, "hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
BERT |= {"num_attention_heads": 2, "max_position_embeddings": 8, "initializer_range": 0.3}


class ClassifierTest(FolderTest):
    def encoder(self, **options):
        model = self.folder / "bert"
        model.mkdir()
        (model / "config.json").write_text(json.dumps(BERT | options))
        return model

    def build(self, model, tokenizer_files=None):
        for name, text in (tokenizer_files or {"tokenizer.json": json.dumps(TOKENIZER)}).items():
            (model / name).write_bytes(text.encode())
        self.plan = self.folder / "plan.hlx"
        sizes = ["--dim", "batch=2", "--dim", "sequence=7"]
        run(
            "hlxc", model, "-o", self.plan, "--target", "portable", "--optimizer", "adamw", "--labels", "no,yes", *sizes
        )

    def predict(self, records, *flags):
        data = self.write("new.jsonl", "".join(json.dumps(record) + "\n" for record in records))
        return [
            json.loads(line)
            for line in run("hlx-run", self.plan, "--predict", "--data", data, *flags).stdout.splitlines()
        ]

    def assert_read_as(self, records, **inputs):
        tensors = save_tensors(self.folder / "in.safetensors", {name: np.array(rows) for name, rows in inputs.items()})
        run("hlx-run", self.plan, "--input", tensors, "--output", self.folder / "out.safetensors")
        odds = np.exp(load_tensors(self.folder / "out.safetensors")["logits"])
        actual = [answer["probabilities"] for answer in self.predict(records)]
        np.testing.assert_allclose(actual, odds / odds.sum(1, keepdims=True), atol=1e-6)

    def test_an_encoder_reads_pairs_and_learns_labels_by_name(self):
        self.build(self.encoder())
        self.assert_read_as(
            [{"text": "good film"}, {"text": "very very very bad", "text_pair": "film"}],
            input_ids=[[2, 4, 7, 3, 0, 0, 0], [2, 6, 6, 6, 3, 7, 3]],
            attention_mask=[[1, 1, 1, 1, 0, 0, 0], [1] * 7],
            token_type_ids=[[0] * 7, [0, 0, 0, 0, 0, 1, 1]],
        )

        data, checkpoint = (
            self.write("train.csv", "text,label\ngood film,Yes\nbad film,0\n"),
            self.folder / "run.safetensors",
        )
        run(
            "hlx-run",
            self.plan,
            "--train",
            "--data",
            data,
            "--steps",
            30,
            "--lr",
            0.01,
            "--dropout",
            0,
            "--checkpoint",
            checkpoint,
        )
        answers = self.predict([{"text": "bad film"}, {"text": "good film"}], "--weights", checkpoint)
        self.assertEqual([answer["label"] for answer in answers], ["no", "yes"])
        wrong = self.write("wrong.csv", "text,label\ngood,yes\nbad,maybe\n")
        self.assert_refused(["hlx-run", self.plan, "--train", "--data", wrong], "wrong.csv:3", "'maybe'", "--labels")

    def test_an_older_folder_has_only_a_list_of_word_pieces(self):
        model, rest = self.encoder(), {"attention_mask": [[1] * 5 + [0] * 2] * 2, "token_type_ids": [[0] * 7] * 2}
        records = [{"text": "Very góod film"}, {"text": "bad [SEP] plot"}]
        self.build(model, {"vocab.txt": "\ufeff" + "\r\n".join(WORDS)})
        self.assert_read_as(records, input_ids=[[2, 6, 4, 7, 3, 0, 0], [2, 5, 3, 1, 3, 0, 0]], **rest)
        self.build(model, {"tokenizer_config.json": '{"do_lower_case": false}'})
        self.assert_read_as(records, input_ids=[[2, 1, 1, 7, 3, 0, 0], [2, 5, 3, 1, 3, 0, 0]], **rest)
        (model / "vocab.txt").write_text("good\nbad\n")
        self.assert_refused(["hlxc", model, "--labels", "no,yes", "-o", self.plan], "vocab.txt", "[CLS]")
        other = self.write("other.json", json.dumps(TOKENIZER))
        run("hlxc", model, "--labels", "no,yes", "--tokenizer", other, "--target", "portable", "-o", self.plan)
        self.assertEqual(len(self.predict(records)), 2)

    def test_an_older_folder_has_only_a_vocabulary_and_merges(self):
        tokens = ["<s>", "<pad>", "</s>", "<unk>", "a", "b", "ab", "Ġ"]
        vocabulary = json.dumps({token: index for index, token in enumerate(tokens)})
        model = self.encoder(model_type="roberta", max_position_embeddings=9, type_vocab_size=1)
        self.build(model, {"vocab.json": vocabulary, "merges.txt": "#version: 0.2\r  \ra b \r"})
        self.assert_read_as(
            [{"text": "ab ba"}, {"text": "a", "text_pair": "b"}],
            input_ids=[[0, 6, 7, 5, 4, 2, 1], [0, 4, 2, 2, 5, 2, 1]],
            attention_mask=[[1] * 6 + [0]] * 2,
        )
        (model / "merges.txt").write_text("")
        self.assert_refused(["hlxc", model, "--labels", "no,yes", "-o", self.plan], "merges.txt", "is empty")

    def test_a_decoder_is_padded_with_its_own_token(self):
        self.build(self.model)
        self.assert_read_as(
            [{"text": "good"}, {"text": "very bad"}], input_ids=[[2, 4, 3, 7, 7, 7, 7], [2, 6, 5, 3, 7, 7, 7]]
        )
