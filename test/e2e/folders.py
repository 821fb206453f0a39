"""A small Llama in a Hugging Face folder."""

import json

import numpy as np
from harness import ToolTest, load_tensors, run, save_tensors

CONFIG = {"model_type": "llama", "vocab_size": 260, "hidden_size": 16, "intermediate_size": 24, "head_dim": 4}
CONFIG |= {"num_hidden_layers": 1, "num_attention_heads": 4, "num_key_value_heads": 2, "torch_dtype": "float16"}
CONFIG |= {"pad_token_id": 7}
# Hugging Face's name, the spec's name, and the shape.
TENSORS = [
    ("model.embed_tokens", "tokens", (260, 16)),
    ("model.layers.0.input_layernorm", "layers.0.attention_norm", (16,)),
    ("model.layers.0.self_attn.q_proj", "layers.0.attention.qkv", (16, 16)),
    ("model.layers.0.self_attn.k_proj", "layers.0.attention.qkv", (8, 16)),
    ("model.layers.0.self_attn.v_proj", "layers.0.attention.qkv", (8, 16)),
    ("model.layers.0.self_attn.o_proj", "layers.0.attention.output", (16, 16)),
    ("model.layers.0.post_attention_layernorm", "layers.0.mlp_norm", (16,)),
    ("model.layers.0.mlp.gate_proj", "layers.0.mlp.gate", (24, 16)),
    ("model.layers.0.mlp.up_proj", "layers.0.mlp.up", (24, 16)),
    ("model.layers.0.mlp.down_proj", "layers.0.mlp.down", (16, 24)),
    ("model.norm", "norm", (16,)),
    ("lm_head", "head", (260, 16)),
]


class FolderTest(ToolTest):
    def setUp(self):
        super().setUp()
        self.generator = np.random.default_rng(0)
        self.tensors = {f"{name}.weight": self.random(shape).astype(np.float16) for name, _, shape in TENSORS}
        self.model = self.folder / "my modèle"
        self.model.mkdir()
        self.save(self.tensors)

    def random(self, shape):
        return self.generator.normal(0, 0.4, shape).astype(np.float32)

    def save(self, tensors, **options):
        """In two shards."""
        (self.model / "config.json").write_text(json.dumps(CONFIG | options))
        places = {name: f"part-{index % 2}.safetensors" for index, name in enumerate(tensors)}
        for shard in set(places.values()):
            save_tensors(self.model / shard, {name: tensors[name] for name in tensors if places[name] == shard})
        (self.model / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))

    def compile(self, model, *flags):
        """Returns what hlxc said."""
        self.plan = self.folder / "plan.hlx"
        least = ["--target", "portable", "--no-generate", "--optimizer", "adamw"]
        return run("hlxc", model, "-o", self.plan, *least, "--dim", "batch=1", "--dim", "sequence=5", *flags).stderr

    def logits(self, *flags):
        """Of the plan that was compiled last."""
        output = self.folder / "out.safetensors"
        run("hlx-run", self.plan, "--input", self.batch(), "--output", output, *flags)
        return load_tensors(output)["logits"]

    def gradients(self, model, *flags):
        self.compile(model)
        output = self.folder / "out.safetensors"
        run("hlx-run", self.plan, "--input", self.batch(), "--output", output, "--grads", *flags)
        return load_tensors(output)

    def batch(self):
        ids = np.array([[3, 7, 200, 7, 9, 1]])
        return save_tensors(self.folder / "in.safetensors", {"input_ids": ids[:, :-1], "labels": ids[:, 1:]})

    def trainable(self):
        """Each weight's shape, by its name."""
        info = json.loads(run("hlx-run", self.plan, "--info", "--json").stdout)
        return {tensor["name"]: tensor["shape"] for tensor in info["trainable"]}

    def export(self, weights, *flags, status=0):
        checkpoint, out = save_tensors(self.folder / "run.safetensors", weights), self.folder / "out"
        run("hlxc", self.model, "--weights", checkpoint, "--export", out, *flags, status=status)
        return out
