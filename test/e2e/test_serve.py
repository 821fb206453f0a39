"""hlx-serve, on a tiny model with random weights."""

import contextlib
import json
import math
import time
from concurrent.futures import ThreadPoolExecutor

from harness import ToolTest, environment, run
from serving import Server, read_answer
from training import compiled

SPEC = """
layers: 1
width: 16
context: 4096
bias: false
norm: rms
positions: rotary
attention: {heads: 1}
mlp: {width: 16, activation: relu}
init_stddev: 0.5
training: {batch: 1, sequence: 8}
"""
CHAT, TEXT = "/v1/chat/completions", "/v1/completions"
GREEDY = {"temperature": 0, "max_tokens": 12, "ignore_eos": True}
ENDLESS = {"prompt": "a", "max_tokens": 4000, "ignore_eos": True}


def plan():
    return compiled("--loss", "none", "--dim", "slots=2", model=SPEC)


class ServeTest(ToolTest):
    @classmethod
    def setUpClass(cls):
        command = ["hlx-serve", plan(), "--chat-template", "chatml"]
        cls.server = cls.enterClassContext(Server(*command, env=environment(), key="secret"))

    def complete(self, path, **body):
        status, answer = self.server.ask(path, body)
        self.assertEqual(status, 200, answer)
        return answer

    def text(self, prompt, **options):
        return self.complete(TEXT, prompt=prompt, **GREEDY | options)["choices"][0]["text"]

    def wait_for(self, server, **load):
        for _ in range(6000):
            if load.items() <= server.ask("/health")[1].items():
                return
            time.sleep(0.01)
        self.fail(f"the server never had {load}")

    def test_texts_are_those_of_hlx_run_whatever_shares_the_batch(self):
        prompts = ["a", "hello", "a" * 200, "Grüße", "hello there"]
        data = self.write("prompts.jsonl", "".join(json.dumps({"prompt": prompt}) + "\n" for prompt in prompts))
        lines = run("hlx-run", plan(), "--predict", "--data", data, "--max-tokens", 12, "--ignore-end").stdout
        expected = [json.loads(line)["text"] for line in lines.removesuffix("\n").split("\n")]
        self.assertEqual(len(set(expected)), len(prompts))
        self.assertEqual([self.text(prompt) for prompt in prompts], expected)
        with ThreadPoolExecutor(len(prompts)) as pool:
            self.assertEqual(list(pool.map(self.text, prompts)), expected)
        self.assertEqual(
            [choice["text"] for choice in self.complete(TEXT, prompt=prompts, **GREEDY)["choices"]], expected
        )

    def test_a_streamed_chat_adds_up_to_the_whole_and_reuses_its_prefix(self):
        body = {"messages": [{"role": "user", "content": "Hi"}], "logprobs": True, "top_logprobs": 3, **GREEDY}
        whole = self.complete(CHAT, **body)
        (choice,) = whole["choices"]
        body["messages"][0]["content"] = [{"type": "text", "text": "Hi"}]
        *chunks, last = self.complete(CHAT, **body, stream=True, stream_options={"include_usage": True})
        parts = [chunk["choices"][0] for chunk in chunks]
        self.assertEqual("".join(part["delta"]["content"] for part in parts), choice["message"]["content"])
        tokens = choice["logprobs"]["content"]
        self.assertEqual([token for part in parts for token in part["logprobs"]["content"]], tokens)
        self.assertEqual([token["bytes"] for token in tokens], [token["top_logprobs"][0]["bytes"] for token in tokens])
        self.assertEqual((parts[0]["delta"]["role"], parts[-1]["finish_reason"]), ("assistant", "length"))
        usage = last["usage"]
        self.assertEqual((usage["completion_tokens"], usage["prompt_tokens"]), (12, whole["usage"]["prompt_tokens"]))
        self.assertEqual(usage["prompt_tokens_details"]["cached_tokens"], usage["prompt_tokens"] - 1)

    def test_an_echo_scores_the_prompt_as_eval_does(self):
        (choice,) = self.complete(TEXT, prompt=[*b"abcdef", 258], echo=True, logprobs=1, max_tokens=0)["choices"]
        first, *rest = choice["logprobs"]["token_logprobs"]
        data = self.write("text.jsonl", '{"text": "abcdef"}')
        loss = json.loads(run("hlx-run", plan(), "--eval", "--json", "--data", data).stdout)["loss"]
        self.assertEqual((choice["text"], first, len(rest)), ("abcdef", None, 6))
        self.assertAlmostEqual(-math.fsum(rest) / len(rest), loss, places=4)

    def test_a_long_prompt_gives_the_logits_of_short_pieces(self):
        def chances(ids):
            answer = self.complete(TEXT, prompt=ids, max_tokens=1, logprobs=1, temperature=0, ignore_eos=True)
            return answer["choices"][0]["logprobs"]["token_logprobs"][0], answer["usage"]["prompt_tokens_details"]

        # It fills the context, so the last chunk starts early.
        ids = [number * number % 251 for number in range(4096)]
        whole, _ = chances(ids)
        self.complete(TEXT, prompt=[[7, 7], [8, 8]], max_tokens=1)
        cached = [chances(ids[:length]) for length in range(496, 4097, 400)]
        self.assertEqual([details["cached_tokens"] for _, details in cached[:2]], [0, 496])
        self.assertAlmostEqual(cached[-1][0], whole, places=4)

    def test_seeds_and_stop_strings(self):
        texts = [self.text("a", temperature=2, seed=seed, max_tokens=60) for seed in (1, 1, 2)]
        self.assertEqual(texts[0], texts[1])
        self.assertNotEqual(texts[0], texts[2])
        stop = next(letter for letter in texts[0][5:] if letter.isascii())
        (choice,) = self.complete(TEXT, prompt="a", temperature=2, seed=1, max_tokens=60, ignore_eos=True, stop=stop)[
            "choices"
        ]
        self.assertEqual((choice["text"], choice["finish_reason"]), (texts[0].split(stop)[0], "stop"))

    def test_refusals_are_error_objects(self):
        for status, cause, path, body in [
            (400, "not valid JSON", TEXT, b'{"prompt": '),
            (400, "100 levels", TEXT, b"[" * 5000),
            (400, "'prompt'", TEXT, {}),
            (400, "context holds 4096", TEXT, {"prompt": "a" * 5000}),
            (400, "vocabulary", TEXT, {"prompt": [70000]}),
            (400, "temperature", TEXT, {"prompt": "a", "temperature": -1}),
            (400, "logit_bias", TEXT, {"prompt": "a", "logit_bias": {"1": 5}}),
            (400, "'content'", CHAT, {"messages": [{"role": "user"}]}),
            (404, "/v1/embeddings", "/v1/embeddings", {}),
            (413, "larger than", TEXT, b" " * (9 << 20)),
        ]:
            with self.subTest(cause):
                actual, answer = self.server.ask(path, body)
                self.assertEqual(actual, status)
                self.assertIn(cause, answer["error"]["message"])
        for path, body in [(TEXT, {"prompt": "a"}), ("/v1/models", None)]:
            self.assertEqual(self.server.ask(path, body, key="secre")[1]["error"]["code"], "invalid_api_key")
        self.assertEqual(self.server.ask("/v1/models")[1]["data"][0]["id"], "model")
        self.assert_refused(["hlx-serve", plan(), "--port", self.server.port], "the port is taken")

    def test_the_queue_is_bounded_leaving_frees_a_slot_and_a_signal_drains(self):
        with Server("hlx-serve", plan(), "--queue", 1, env=environment()) as server:
            # Sixty-four texts in turn outlast the test.
            for streams in (False, True):
                with contextlib.closing(server.send(TEXT, ENDLESS | {"n": 64, "stream": streams})):
                    self.wait_for(server, busy_slots=2)
                    self.assertEqual(server.ask(TEXT, ENDLESS)[1]["error"]["code"], "queue_full")
                self.wait_for(server, busy_slots=0, waiting=0)

            with contextlib.closing(server.send(TEXT, ENDLESS | {"max_tokens": 300, "stream": True})) as connection:
                response = connection.getresponse()
                server.process.terminate()
                self.assertEqual(read_answer(response)[-1]["choices"][0]["finish_reason"], "length")
