"""--loss dpo, against its formula on the logits of the model and of its reference."""

import json

import numpy as np
from folders import FolderTest
from harness import load_tensors, run, save_tensors

PAIRS = [("a", "bc", "d"), ("xy", "z", "ww"), ("q", "r", "s")]
BETA = 0.5
USER, YES, NO = (
    {"role": role, "content": content} for role, content in [("user", "Q"), ("assistant", "y"), ("assistant", "n")]
)


class PreferenceTest(FolderTest):
    def build(self, *flags):
        sizes = ["--dim", "batch=2", "--dim", "sequence=5"]
        least = ["--target", "portable", "--no-generate", "--optimizer", "adamw"]
        self.plan = self.folder / "dpo.hlx"
        run("hlxc", self.model, "--loss", "dpo", "-o", self.plan, *least, *sizes, *flags)
        self.data = self.records([dict(zip(["prompt", "chosen", "rejected"], pair, strict=True)) for pair in PAIRS])

    def records(self, records):
        return self.write("pairs.jsonl", "".join(json.dumps(record) + "\n" for record in records))

    def shown(self, *flags):
        lines = run("hlx-run", self.plan, "--show-data", "--json", "--data", self.data, *flags).stdout.splitlines()
        return [json.loads(line) for line in lines]

    def log_probabilities(self, pair, *flags):
        """Of the chosen and the rejected answer."""
        sides = [pair["chosen"], pair["rejected"]]
        ids = np.array([(side["tokens"] + [0] * 5)[:5] for side in sides])
        inputs, output = save_tensors(self.folder / "in.safetensors", {"input_ids": ids}), self.folder / "out"
        run("hlx-run", self.plan, "--input", inputs, "--output", output, *flags)
        logits = load_tensors(output)["logits"].astype(np.float64)
        scores = logits - np.log(np.exp(logits).sum(-1, keepdims=True))
        return np.array(
            [
                sum(row[at - 1, side["tokens"][at]] for at in np.flatnonzero(side["trained"]))
                for row, side in zip(scores, sides, strict=True)
            ]
        )

    def train(self, *flags):
        self.checkpoint, metrics = self.folder / "run.safetensors", self.folder / "metrics.jsonl"
        recipe = ["--steps", 6, "--lr", 0.01, "--dpo-beta", BETA, "--val-data", self.data, "--val-every", 6]
        outputs = ["--checkpoint", self.checkpoint, "--metrics", metrics]
        run("hlx-run", self.plan, "--train", "--data", self.data, *recipe, *outputs, *flags)
        return [json.loads(line) for line in metrics.read_text().splitlines()]

    def assert_learns_by_the_formula(self, *start):
        steps = self.train(*start)
        self.assertAlmostEqual(steps[0]["loss"], np.log(2), places=5)
        gains = [
            self.log_probabilities(pair, "--weights", self.checkpoint) - self.log_probabilities(pair, *start)
            for pair in self.shown()
        ]
        margins = BETA * np.array([chosen - rejected for chosen, rejected in gains])
        self.assertGreater(margins.min(), 0.05)
        expected = [np.log1p(np.exp(-margins)).mean(), margins.mean(), 1]
        names = ["loss", "reward_margin", "accuracy"]
        np.testing.assert_allclose([steps[-1][f"val_{name}"] for name in names], expected, rtol=1e-4)
        command = ["--eval", "--json", "--data", self.data, "--weights", self.checkpoint, "--dpo-beta", BETA]
        scores = json.loads(run("hlx-run", self.plan, *command).stdout)
        np.testing.assert_allclose([scores[name] for name in names], expected, rtol=1e-4)

    def test_adapters_need_no_copy_of_the_model(self):
        self.build("--lora", 2)
        frozen = json.loads(run("hlx-run", self.plan, "--info", "--json").stdout)["frozen"]
        self.assertEqual({tensor["name"] for tensor in frozen}, {*self.tensors, "lora_alpha"})
        self.assert_learns_by_the_formula()

    def test_the_reference_of_whole_weights_is_where_the_run_starts(self):
        self.build()
        start = {name: self.random(values.shape) for name, values in self.tensors.items()}
        self.assert_learns_by_the_formula("--weights", save_tensors(self.folder / "start.safetensors", start))

    def test_forms_of_records(self):
        self.build("--lora", 2)
        self.data = self.records(
            [
                {"prompt": [USER], "chosen": [YES], "rejected": [NO]},
                {"chosen": [USER, YES], "rejected": [USER, NO]},
                {"prompt": "Q", "chosen": [USER, YES], "rejected": [USER, NO]},
                {"prompt": "Q", "chosen": [YES], "rejected": NO},
                {"question": "Q", "chosen": "y", "rejected": "n"},
                {"prompt": "It is", "chosen": " fine", "rejected": " fun"},
                {"chosen": "It is fine", "rejected": "It is fun"},
            ]
        )
        *chats, explicit, implicit = self.shown("--chat-template", "chatml")
        self.assertEqual(chats, [chats[0]] * 5)
        self.assertEqual(chats[0]["rejected"]["tokens"][chats[0]["rejected"]["trained"].index(1)], ord("n"))
        self.assertEqual(explicit, implicit)
        self.assertEqual(explicit["rejected"]["trained"], [0] * 5 + [1] * 5)

        command = ["hlx-run", self.plan, "--show-data", "--data"]
        self.assert_refused([*command, self.records([{"prompt": "a", "chosen": "b"}])], "pairs.jsonl:1", "'rejected'")
        self.assert_refused([*command, self.write("text.txt", "Running text")], "'chosen'")
