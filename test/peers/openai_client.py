"""Holds hlx-serve, through the official `openai` client, against the greedy text of `transformers`.

tools/dev exec PYTHON test/peers/openai_client.py
"""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import openai
import torch
from peer_tools import PROMPTS, ROOT, Hlx, Verdicts, argument_parser, model_folder
from transformers import AutoModelForCausalLM, AutoTokenizer

sys.path.append(str(ROOT / "test/e2e"))
from serving import Server

TOKENS = 10
GREEDY = {"model": "any", "temperature": 0, "max_tokens": TOKENS}
MESSAGES = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "What is the capital of France?"}]


class Reference:
    def __init__(self, source):
        self.tokenizer = AutoTokenizer.from_pretrained(source)
        self.model = AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)

    def greedy(self, ids):
        """The text, and the log-probability of each of its tokens."""
        options = {"do_sample": False, "max_new_tokens": TOKENS, "output_logits": True, "return_dict_in_generate": True}
        output = self.model.generate(torch.tensor([ids]), **options)
        new = [token for token in output.sequences[0, len(ids) :].tolist() if token != self.tokenizer.eos_token_id]
        scores = [logits[0].log_softmax(-1)[token] for logits, token in zip(output.logits, new, strict=False)]
        return self.tokenizer.decode(new), torch.stack(scores)


def check_chat(client, reference, verdicts):
    ids = reference.tokenizer.apply_chat_template(MESSAGES, add_generation_prompt=True, return_dict=True)["input_ids"]
    text, scores = reference.greedy(ids)
    answer = client.chat.completions.create(messages=MESSAGES, logprobs=True, top_logprobs=2, **GREEDY)
    (choice,) = answer.choices
    verdicts.record("chat", choice.message.content == text and answer.usage.prompt_tokens == len(ids), repr(text))
    verdicts.close(
        "its log-probabilities", torch.tensor([each.logprob for each in choice.logprobs.content]), scores, 1e-3
    )
    with client.chat.completions.stream(messages=MESSAGES, stream_options={"include_usage": True}, **GREEDY) as stream:
        streamed = stream.get_final_completion() if choice.finish_reason == "stop" else None
    verdicts.record(
        "streamed chat", streamed and streamed.choices[0].message.content == text, streamed and streamed.usage
    )


def check_completions(client, reference, verdicts):
    def complete(prompt):
        return client.completions.create(prompt=prompt, **GREEDY).choices[0].text

    expected = [reference.greedy(reference.tokenizer(prompt)["input_ids"])[0] for prompt in PROMPTS]
    verdicts.record("completion", complete(PROMPTS[0]) == expected[0], repr(expected[0]))
    with ThreadPoolExecutor(len(PROMPTS)) as pool:
        verdicts.record("completions at once", list(pool.map(complete, PROMPTS)) == expected, len(PROMPTS))
    chunks = list(client.completions.create(prompt=PROMPTS[1], stream=True, logprobs=1, **GREEDY))
    verdicts.record(
        "streamed completion", "".join(chunk.choices[0].text for chunk in chunks) == expected[1], len(chunks)
    )
    try:
        complete("word " * 1000)
        verdicts.record("a prompt that is too long", False, "was taken")
    except openai.BadRequestError as error:
        verdicts.record("a prompt that is too long", error.code == "context_length_exceeded", error.body["message"])


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    arguments, verdicts = parser.parse_args(), Verdicts()
    source = model_folder(arguments.model)
    reference = Reference(source)
    with tempfile.TemporaryDirectory() as folder:
        hlx = Hlx(arguments, folder)
        hlx.compile(source, "--loss", "none", batch=1, sequence=8, context=48, slots=3)
        with Server(arguments.bin / "hlx-serve", hlx.plan, key="secret") as server:
            client = openai.OpenAI(base_url=f"http://127.0.0.1:{server.port}/v1", api_key="secret")
            (model,) = client.models.list()
            verdicts.record("models", client.models.retrieve(model.id) == model, model.id)
            check_chat(client, reference, verdicts)
            check_completions(client, reference, verdicts)
    verdicts.exit()


if __name__ == "__main__":
    main()
