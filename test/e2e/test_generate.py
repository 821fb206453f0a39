"""`hlx-run --generate`. The gate against the float64 interpreter is in test/generate."""

import json
import tempfile
from pathlib import Path

import numpy as np
from harness import ToolTest, load_tensors, run, save_tensors
from reference_transformer import MixtureModel

CONTEXT, END_TOKEN = 140, 258


class GenerateTest(ToolTest):
    @classmethod
    def setUpClass(cls):
        cls.shared = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.model = MixtureModel(np.random.default_rng(1))
        cls.model.weights["head.weight"][END_TOKEN] = 0
        cls.weights = save_tensors(cls.shared / "weights.safetensors", cls.model.weights)
        (cls.shared / "model.yaml").write_text(cls.model.SPEC)
        cls.plan = cls.compile(cls.shared / "plan.hlx")

    @classmethod
    def compile(cls, plan, *flags):
        dims = ["--dim", f"context={CONTEXT}", "--dim", "batch=1", "--dim", "sequence=8"]
        run("hlxc", cls.shared / "model.yaml", "-o", plan, "--loss", "none", "--target", "portable", *dims, *flags)
        return plan

    def generate(self, prompt, count, *flags, plan=None, weights=None):
        command = ["hlx-run", plan or self.plan, "--weights", weights or self.weights, "--generate", prompt]
        return json.loads(run(*command, "--max-tokens", count, "--json", *flags).stdout)

    def next_logits(self, text, tokens):
        """The reference's logits that each of the tokens was drawn from."""
        return self.model.run(np.array([[*text, *tokens]]))[0][0, len(text) - 1 : -1]

    def test_greedy_text_continues_past_a_full_context(self):
        prompt = ("pack my box with five dozen jugs, " * 4)[: CONTEXT - 5]
        result = self.generate(prompt, 12, "--temperature", 0, "--ignore-end")
        self.assertEqual(result["prompt_tokens"], list(prompt.encode()))
        early, late = result["tokens"][:6], result["tokens"][6:]
        self.assertEqual(early, list(self.next_logits(prompt.encode(), early).argmax(-1)))
        kept = [*prompt.encode(), *early][-CONTEXT // 2 :]
        self.assertEqual(late, list(self.next_logits(kept, late).argmax(-1)))

    def test_samples_stay_within_top_k_and_top_p(self):
        for top_k, top_p in [(3, 1), (20, 0.5), (130, 1), (0, 0.7), (0, 1)]:
            with self.subTest(top_k=top_k, top_p=top_p):
                flags = ["--temperature", 3, "--top-k", top_k, "--top-p", top_p, "--ignore-end"]
                tokens = self.generate("a", 100, *flags)["tokens"]
                logits = self.next_logits(b"a", tokens)
                ranks = (logits > logits[range(100), tokens][:, None]).sum(-1)
                weights = np.exp(-np.sort(-logits)[:, : top_k or None] / 3)
                allowed = (weights.cumsum(-1) - weights < top_p * weights.sum(-1, keepdims=True)).sum(-1)
                self.assertTrue((ranks < allowed).all())
                self.assertTrue((ranks >= 0.6 * allowed).any())

    def test_samples_stay_above_min_p(self):
        for top_k in [0, 100]:
            tokens = self.generate("a", 60, "--temperature", 3, "--top-k", top_k, "--min-p", 0.4, "--ignore-end")[
                "tokens"
            ]
            logits = self.next_logits(b"a", tokens)
            shares = np.exp((logits[range(60), tokens] - logits.max(-1)) / 3)
            self.assertTrue(0.4 - 1e-4 < shares.min() < 0.6, shares.min())

    def test_penalties(self):
        flags = ["--repetition-penalty", 1.3, "--presence-penalty", -2, "--frequency-penalty", 0.7]
        tokens = self.generate("abc", 40, "--temperature", 0, "--ignore-end", *flags)["tokens"]
        for place, logits in enumerate(self.next_logits(b"abc", tokens)):
            counts, seen = np.bincount(np.array(tokens[:place], int), minlength=len(logits)), [*b"abc", *tokens[:place]]
            logits[seen] = np.where(logits[seen] < 0, logits[seen] * 1.3, logits[seen] / 1.3)
            self.assertEqual(tokens[place], np.argmax(logits + 2 * (counts > 0) - 0.7 * counts))

    def test_a_stop_string_ends_the_text_before_it(self):
        text = self.generate("go", 30, "--ignore-end")["text"]
        stop = text[8:11].replace("\0", "") or "none"
        result = self.generate("go", 30, "--ignore-end", "--stop", "never", "--stop", stop)
        self.assertEqual((result["text"], result["stop"]), (text[: text.index(stop)], "stop_string"))

    def chat(self, lines, *flags):
        template = "{% for m in messages %}{{ m.role[0] }}:{{ m.content }}\n{% endfor %}"
        template += "{% if add_generation_prompt %}a:{% endif %}"
        command = ["hlx-run", self.plan, "--weights", self.weights, "--chat", "--temperature", 0, "--max-tokens", 4]
        done = run(*command, "--chat-template", self.write("chat.jinja", template), "--json", *flags, input=lines)
        return [json.loads(line) for line in done.stdout.split("\n")[:-1]], done.stderr

    def test_a_chat_keeps_its_history_and_its_cache(self):
        (first, second, third), _ = self.chat("hi\nand\\\nso?\r\n\n/clear\nhi", "--system", "be brief")
        self.assertEqual(bytes(first["prompt_tokens"]), b"s:be brief\nu:hi\na:")
        self.assertEqual(
            bytes(second["prompt_tokens"]).decode(), f"s:be brief\nu:hi\na:{first['text']}\nu:and\nso?\na:"
        )
        self.assertGreaterEqual(second["cached_tokens"], len(first["prompt_tokens"]))
        self.assertEqual(third["tokens"], first["tokens"])
        for turn in (first, second):
            self.assertEqual(turn["tokens"], list(self.next_logits(turn["prompt_tokens"], turn["tokens"]).argmax(-1)))

    def test_a_full_chat_forgets_its_oldest_turns(self):
        turns, notes = self.chat("".join(letter * 40 + "\n" for letter in "xyz"), "--system", "kept")
        self.assertTrue(bytes(turns[2]["prompt_tokens"]).startswith(b"s:kept\nu:yyy"))
        self.assertIn("forgotten the oldest turn", notes)

    def test_predict_continues_each_prompt(self):
        data = self.write("data.jsonl", '{"prompt": "ab", "completion": "ignored"}\n{"prompt": "xyz"}\n')
        command = ["hlx-run", self.plan, "--weights", self.weights, "--predict", "--data", data, "--max-tokens", 5]
        lines = [json.loads(line) for line in run(*command).stdout.split("\n")[:-1]]
        expected = [self.generate(prompt, 5, "--temperature", 0)["tokens"] for prompt in ("ab", "xyz")]
        self.assertEqual([line["tokens"] for line in lines], expected)

    def test_eval_needs_no_loss_in_the_plan(self):
        text = b"the five boxing wiz"
        command = ["hlx-run", self.plan, "--weights", self.weights, "--eval", "--data", self.write("text.txt", text)]
        scores = json.loads(run(*command, "--json").stdout)
        logits = np.concatenate([self.model.run(np.array([[*text[:-1][at : at + 8]]]))[0][0] for at in (0, 8, 16)])
        losses = np.log(np.exp(logits).sum(-1)) - logits[range(18), list(text[1:])]
        self.assertEqual(scores["labels"], 18)
        np.testing.assert_allclose([scores["loss"], np.log(scores["perplexity"])], losses.mean(), rtol=1e-4)

    def test_a_seed_repeats_its_text_as_valid_utf8(self):
        command = ["hlx-run", self.plan, "--weights", self.weights, "--generate", "é", "--max-tokens", 40, "--seed"]
        first, again, other = (run(*command, seed, encoding="utf-8", errors="strict") for seed in (1, 1, 2))
        self.assertTrue(first.stdout.startswith("é"))
        self.assertEqual(first.stdout, again.stdout)
        self.assertNotEqual(first.stdout, other.stdout)
        self.assertRegex(first.stderr, r"prefill: 2 tokens .* tokens/s\ndecode: \d+ tokens .* tokens/s\n$")

    def test_stops_at_the_end_token(self):
        tokens = self.generate("go", 8, "--temperature", 0, "--ignore-end")["tokens"]
        head = self.model.weights["head.weight"].copy()
        head[[tokens[5], END_TOKEN]] = head[[END_TOKEN, tokens[5]]]
        weights = save_tensors(self.folder / "w.safetensors", self.model.weights | {"head.weight": head})
        result = self.generate("go", 50, "--temperature", 0, weights=weights)
        self.assertEqual((result["tokens"], result["stop"]), (tokens[: tokens.index(tokens[5])], "end_token"))

    def test_narrow_weights_and_caches_stay_close(self):
        ids = np.array([list(b"quartz j")])
        inputs, output = save_tensors(self.folder / "in.safetensors", {"input_ids": ids}), self.folder / "o.safetensors"
        # The typical error follows the 11 and 4 significant bits. A single logit may jump, when another expert wins.
        for kind, typical_error in [("f16", 0.005), ("fp8", 0.3)]:
            with self.subTest(kind):
                plan = self.compile(self.folder / "narrow.hlx", "--weight-type", kind, "--kv-cache", kind)
                run("hlx-run", plan, "--weights", self.weights, "--input", inputs, "--output", output)
                error = np.median(abs(load_tensors(output)["logits"] - self.model.run(ids)[0]))
                self.assertTrue(typical_error / 100 < error < typical_error, error)
                tokens = self.generate("quartz j", 30, "--temperature", 0, "--ignore-end", plan=plan)["tokens"]
                logits = self.next_logits(b"quartz j", tokens)
                self.assertLess(np.mean(logits.max(-1) - logits[range(30), tokens]), typical_error)

    def test_refusals(self):
        self.assert_refused(["hlx-run", self.plan, "--generate", "x" * 141], "141 tokens", "140", "--dim context")
        plan = self.compile(self.folder / "plain.hlx", "--no-generate")
        self.assert_refused(["hlx-run", plan, "--generate", "x"], "--no-generate")
        for flag, value in [("--temperature", "nan"), ("--top-p", 0), ("--max-tokens", 0), ("--top-k", -1)]:
            run("hlx-run", self.plan, "--generate", "x", flag, value, status=2)
