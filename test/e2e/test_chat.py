"""From a tokenizer that is learnt here to a model that trains on conversations, packed and not."""

import json

from harness import ROOT, run
from training import TEXT, TrainingTest, compiled

TEMPLATE = """{% for message in messages %}<{{ message.role[0] }}>{{ message.content }}<|turn|>{% endfor %}
{{- '<a>' if add_generation_prompt }}"""
ATTENDING = """
layers: 1
width: 16
bias: false
norm: rms
positions: {positions}
attention: {{heads: 1}}
mlp: {{width: 16, activation: relu}}
training: {{batch: 2, sequence: 16, learning_rate: 1e-1}}
"""
QUICK = ("--no-generate", "--optimizer", "adamw")
# With their end tokens they fill two rows of 16, or eight.
SHORT_TEXTS = ["abcde", "fg", "hijkl", "m", "nopq", "rst", "uvwxyz", "abc"]


def conversation(question, answer):
    return json.dumps({"messages": [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]})


class ChatTest(TrainingTest):
    def test_a_learnt_tokenizer_brings_the_files_beside_it(self):
        special = ["--special", "<|endoftext|>", "--special", "<|turn|>"]
        run(
            "hlx-tokenizer", "train", "text.txt", "--vocabulary", 280, "-o", "tokenizer.json", *special, cwd=self.folder
        )
        vocabulary = json.loads((self.folder / "tokenizer.json").read_text())["model"]["vocab"]
        self.assertEqual(len(vocabulary), 280)
        self.write("tokenizer_config.json", json.dumps({"eos_token": "<|endoftext|>", "chat_template": "outdated"}))
        self.write("chat_template.jinja", TEMPLATE)
        spec = self.write(
            "model.yaml", ATTENDING.format(positions="none") + "vocabulary: 280\ntokenizer: tokenizer.json\n"
        )
        run("hlxc", spec, "-o", self.folder / "plan.hlx", "--target", "portable", "--loss", "none", "--no-generate")

        def show(data, *flags):
            return run("hlx-run", "plan.hlx", "--show-data", "--data", data, *flags, cwd=self.folder).stdout

        self.write("chat.jsonl", conversation("the fox", "jumps"))
        self.assertIn("<u>the fox<|turn|><a>⟦jumps<|turn|>⟧", show("chat.jsonl"))
        self.assertIn("assistant\n⟦jumps<|endoftext|>⟧", show("chat.jsonl", "--chat-template", "chatml"))
        self.write("table.csv", "q;a\nthe;the\n")
        record = json.loads(show("table.csv", "--json", "--prompt-column", "q", "--completion-column", "a"))
        self.assertEqual(record, {"tokens": [vocabulary["the"], vocabulary["the"], 0], "trained": [0, 1, 1]})

    def test_the_tokenizer_never_replaces_its_data(self):
        command = ["hlx-tokenizer", "train", "text.txt", "--vocabulary", 260, "-o", "text.txt"]
        self.assert_refused(command, "text.txt", cwd=self.folder)
        self.assertEqual((self.folder / "text.txt").read_text(), TEXT)

    def test_a_resumed_run_keeps_its_template(self):
        self.write("chat.jsonl", conversation("a", "b") + "\n" + conversation("c", "d"))
        self.write("template.jinja", TEMPLATE.replace("<|turn|>", "."))
        plan = compiled(*QUICK)
        self.refused("none", "--data chat.jsonl", "chat.jsonl:1: the model has no chat template", plan=plan)
        flags = "--data chat.jsonl --chat-template template.jinja"
        self.assertIn("2 records (20 tokens, 4 trained", self.train("whole", f"{flags} --steps 2", plan).stderr)
        self.train("part", f"{flags} --steps 1", plan)
        self.train("part", "--resume part.safetensors --steps 2", plan)
        self.assert_same_bits("part", "whole")


class PackingTest(TrainingTest):
    FLAGS = "--data short.jsonl --no-shuffle --optimizer sgd"

    def setUp(self):
        super().setUp()
        self.write("short.jsonl", "".join(json.dumps({"text": text}) + "\n" for text in SHORT_TEXTS))

    def plan(self, positions):
        return compiled(*QUICK, model=ATTENDING.format(positions=positions))

    def test_packed_rows_give_the_loss_and_gradients_of_their_records(self):
        for positions in ["learned", "rotary"]:
            with self.subTest(positions):
                done = self.train("packed", f"{self.FLAGS} --steps 2", self.plan(positions))
                self.assertIn("packed into 2 rows", done.stderr)
                self.train("apart", f"{self.FLAGS} --steps 2 --no-packing --accumulate 4", self.plan(positions))
                self.assert_same_to_rounding("packed", "apart")

    def test_a_run_resumes_packed_unless_it_is_from_before_packing(self):
        archive = ROOT / "test/e2e/archive/format-1"
        plan = compiled(*QUICK, model=(archive / "model.yaml").read_text())
        self.train("new", "--data short.jsonl --steps 0", plan)
        self.assertIn("packed into", self.train("new", "--resume new.safetensors --steps 0", plan).stderr)
        self.write("old.safetensors", (archive / "checkpoint.safetensors").read_bytes())
        self.assertNotIn(
            "packed into", self.train("old", "--resume old.safetensors --data short.jsonl --steps 3", plan).stderr
        )
