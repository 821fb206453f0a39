"""Compares Hugging Face folders in HLX with `transformers` and PEFT, in f32.

tools/dev exec PYTHON test/peers/language_models.py                          small random models of every family
tools/dev exec PYTHON test/peers/language_models.py distilbert/distilgpt2    a model of the Hub, or a folder
"""

import tempfile
from pathlib import Path

import torch
import transformers
from peer_tools import NEW_TOKENS, PROMPTS, Hlx, Verdicts, argument_parser, family_configs, model_folder, train_in_torch
from safetensors.torch import load_file

STEPS, BATCH, SEQUENCE, LORA_RANK, LORA_ALPHA = 10, 2, 12, 4, 8
# Rounding in f32 sums. Adam's steps do not shrink with the gradient, so they enlarge it.
LOGIT_TOLERANCE, TRAINED_TOLERANCE = 1e-4, 1e-3

# A vocabulary that takes the byte tokenizer.
RANDOM_MODELS = {name: options | {"vocab_size": 260} for name, options in family_configs("language_models").items()}


def write_random_model(family, folder):
    """Sharded and in bf16, with weights large enough that every option matters."""
    config = transformers.AutoConfig.for_model(**RANDOM_MODELS[family])
    model = transformers.AutoModelForCausalLM.from_config(config)
    for parameter in model.parameters():
        parameter.data += 0.15 * torch.randn_like(parameter)
    model.to(torch.bfloat16).save_pretrained(folder, max_shard_size="10KB")
    return folder


def load(folder):
    """Only eager attention applies Gemma 2's soft cap."""
    return transformers.AutoModelForCausalLM.from_pretrained(
        folder, dtype=torch.float32, attn_implementation="eager"
    ).eval()


@torch.no_grad()
def greedy(model, prompt):
    ids = torch.tensor([prompt])
    for _ in range(NEW_TOKENS):
        ids = torch.cat([ids, model(ids).logits[:, -1:].argmax(-1)], 1)
    return ids[0, len(prompt) :].tolist()


class Comparison:
    def __init__(self, name, folder, hlx, verdicts):
        self.name, self.folder, self.hlx, self.verdicts = name, folder, hlx, verdicts
        text = "The ferry leaves at seven, and the last one is back before the tide turns. " * 30
        has_tokenizer = (folder / "tokenizer.json").exists()
        ids = transformers.AutoTokenizer.from_pretrained(folder)(text).input_ids if has_tokenizer else text.encode()
        self.batches = torch.tensor(list(ids))[: STEPS * BATCH * (SEQUENCE + 1)].view(STEPS, BATCH, -1)
        self.ids = self.batches[0, :, :-1]

    def compile(self, *flags):
        self.hlx.compile(self.folder, *flags, batch=BATCH, sequence=SEQUENCE, context=64)

    @torch.no_grad()
    def compare_logits(self, what, actual, model):
        self.verdicts.close(f"{self.name} {what}", actual, model(self.ids).logits, LOGIT_TOLERANCE)

    def inference(self):
        self.compile("--loss", "none")
        model = load(self.folder)
        self.compare_logits("logits", self.hlx.logits(self.ids), model)
        same = 0
        for prompt in PROMPTS:
            ids, tokens = self.hlx.greedy(prompt, NEW_TOKENS)
            same += sum(ours == theirs for ours, theirs in zip(tokens, greedy(model, ids), strict=True))
        total = len(PROMPTS) * NEW_TOKENS
        self.verdicts.record(f"{self.name} greedy decoding", same == total, f"{same} of {total} tokens agree")

    def compare_training(self, what, model, rate):
        """Returns HLX's logits with the trained weights."""
        actual = self.hlx.train(self.batches, "--lr", rate, "--clip", 0)
        optimizer = torch.optim.Adam([parameter for parameter in model.parameters() if parameter.requires_grad], rate)
        expected = train_in_torch(lambda ids: model(ids).logits, optimizer, self.batches)
        name = f"{self.name} {what} loss, {expected[0]:.3f} to {expected[-1]:.3f}"
        self.verdicts.close(name, actual, expected, TRAINED_TOLERANCE)
        logits = self.hlx.logits(self.ids, "--weights", self.hlx.checkpoint)
        # The loss leaves a common shift of the logits free, and there Adam follows rounding noise: on distilgpt2,
        # PyTorch's own f32 and f64 runs end 1.2e-3 apart in logits, and 3e-4 in log-probabilities.
        expected = model(self.ids).logits.detach().log_softmax(-1)
        self.verdicts.close(
            f"{self.name} {what} log-probabilities", logits.log_softmax(-1), expected, TRAINED_TOLERANCE
        )
        return logits

    def export(self, *flags):
        destination = Path(tempfile.mkdtemp(dir=self.hlx.folder))
        self.hlx.tool("hlxc", self.folder, "--weights", self.hlx.checkpoint, "--export", destination, *flags)
        return destination

    def full(self):
        self.compile("--no-generate")
        logits = self.compare_training("fine-tuned", load(self.folder), 1e-4)
        exported = transformers.AutoModelForCausalLM.from_pretrained(self.export(), attn_implementation="eager")
        self.compare_logits("export", logits, exported)

    def lora(self):
        from peft import PeftModel

        def with_adapters():
            return PeftModel.from_pretrained(
                load(self.folder), self.export("--export-format", "peft"), is_trainable=True
            )

        self.compile("--no-generate", "--lora", LORA_RANK, "--lora-alpha", LORA_ALPHA)
        # A step at a rate of zero saves the adapters that HLX draws, for PEFT to start from.
        self.hlx.train(self.batches[:1], "--lr", 0)
        assert any(name.endswith("lora_A") for name in load_file(self.hlx.checkpoint))
        logits = self.compare_training("LoRA", with_adapters().eval(), 1e-3)
        self.compare_logits("PEFT export", logits, with_adapters().eval())
        self.compare_logits("merged export", logits, load(self.export()))


def main():
    checks = ["inference", "full", "lora"]
    parser = argument_parser(__doc__)
    parser.add_argument("models", nargs="*", default=list(RANDOM_MODELS))
    parser.add_argument("--check", action="append", choices=checks, help="repeatable; all by default")
    arguments = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()

    verdicts = Verdicts()
    for name in arguments.models:
        torch.manual_seed(0)
        with tempfile.TemporaryDirectory() as scratch:
            folder = write_random_model(name, Path(scratch) / name) if name in RANDOM_MODELS else model_folder(name)
            comparison = Comparison(name, folder, Hlx(arguments, scratch), verdicts)
            for check in arguments.check or checks:
                getattr(comparison, check)()
    verdicts.exit()


if __name__ == "__main__":
    main()
