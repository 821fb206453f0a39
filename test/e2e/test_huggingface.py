"""Reading and writing Hugging Face folders. test/peers/language_models.py holds the numbers against `transformers`."""

import json

import numpy as np
from harness import ToolTest, load_metadata, load_tensors, run, save_tensors

CONFIG = {"model_type": "llama", "vocab_size": 260, "hidden_size": 16, "intermediate_size": 24, "head_dim": 4}
CONFIG |= {"num_hidden_layers": 1, "num_attention_heads": 4, "num_key_value_heads": 2, "torch_dtype": "float16"}
CONFIG |= {"pad_token_id": 7}
SPEC = """
{layers: 1, width: 16, norm: rms, norm_epsilon: 1e-6, positions: rotary, bias: false,
 attention: {heads: 4, kv_heads: 2}, mlp: {width: 24, activation: swiglu}}
"""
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


class HuggingFaceTest(ToolTest):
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

    def gradients(self, model, *flags):
        plan, output = self.folder / "plan.hlx", self.folder / "out.safetensors"
        run(
            "hlxc",
            model,
            "-o",
            plan,
            "--target",
            "portable",
            "--no-generate",
            "--dim",
            "batch=1",
            "--dim",
            "sequence=5",
        )
        ids = np.array([[3, 7, 200, 7, 9, 1]])
        inputs = save_tensors(self.folder / "in.safetensors", {"input_ids": ids[:, :-1], "labels": ids[:, 1:]})
        run("hlx-run", plan, "--input", inputs, "--output", output, "--grads", *flags)
        return load_tensors(output)

    def assert_not_read(self, *causes):
        self.assert_refused(["hlxc", self.model, "--emit", "import"], *causes)

    def test_a_folder_computes_what_its_spec_does(self):
        weights = {
            f"{ours}.weight": np.concatenate([self.tensors[f"{name}.weight"] for name, to, _ in TENSORS if to == ours])
            for _, ours, _ in TENSORS
        }
        weights_file = save_tensors(self.folder / "weights.safetensors", weights)
        expected = self.gradients(self.write("model.yaml", SPEC), "--weights", weights_file)
        actual = self.gradients(self.model)
        np.testing.assert_allclose(actual["logits"], expected["logits"], atol=1e-5)
        # Only the padding token's row differs: it gets no gradient.
        self.assertTrue(expected["grad.tokens.weight"][7].any())
        expected["grad.tokens.weight"][7] = 0
        np.testing.assert_allclose(actual["grad.model.embed_tokens.weight"], expected["grad.tokens.weight"], atol=1e-5)

    def export(self, weights, *flags, status=0):
        checkpoint, out = save_tensors(self.folder / "run.safetensors", weights), self.folder / "out"
        run("hlxc", self.model, "--weights", checkpoint, "--export", out, *flags, status=status)
        return out

    def test_exports_trained_weights_in_f32(self):
        trained = {"model.norm.weight": self.random(16)}
        self.write("my modèle/tokenizer_config.json", "{}")
        out = self.export(trained | {"moment1.model.norm.weight": self.random(16)})
        np.testing.assert_equal(load_tensors(out / "model.safetensors"), self.tensors | trained)
        self.assertEqual(load_metadata(out / "model.safetensors"), {"format": "pt"})
        self.assertEqual(json.loads((out / "config.json").read_text()), CONFIG | {"torch_dtype": "float32"})
        self.assertTrue((out / "tokenizer_config.json").exists())

    def test_weights_of_another_model_export_nothing(self):
        for weights in ({"model.norm.weight": self.random(17)}, {"norm.weight": self.random(16)}):
            self.assertFalse(self.export(weights, status=1).exists())

    def test_exports_adapters_merged_or_for_peft(self):
        module, down, up = "model.layers.0.mlp.up_proj", self.random((2, 16)), self.random((24, 2))
        adapters = {f"{module}.weight.lora_A": down, f"{module}.weight.lora_B": up, "lora_alpha": np.float32(6)}
        merged = load_tensors(self.export(adapters) / "model.safetensors")[f"{module}.weight"]
        np.testing.assert_allclose(merged, self.tensors[f"{module}.weight"] + 3 * up @ down, atol=1e-6)

        out = self.export(adapters, "--export-format", "peft")
        names = [f"base_model.model.{module}.lora_{letter}.weight" for letter in "AB"]
        np.testing.assert_equal(load_tensors(out / "adapter_model.safetensors"), {names[0]: down, names[1]: up})
        config = json.loads((out / "adapter_config.json").read_text())
        self.assertEqual((config["r"], config["lora_alpha"], config["target_modules"]), (2, 6, [module]))

    def test_refuses_options_that_it_does_not_implement(self):
        for options, cause in [
            ({"model_type": "gemma"}, "'gemma'"),
            ({"architectures": ["LlamaForSequenceClassification"]}, "LlamaForCausalLM"),
            ({"quantization_config": {"bits": 4}}, "quantization_config"),
            ({"rope_scaling": {"type": "longrope"}}, "'longrope'"),
            ({"rope_parameters": {"partial_rotary_factor": 0.5}}, "partial_rotary_factor"),
            ({"rms_norm_eps": None}, "has no value"),
            ({"hidden_act": "mish"}, "'mish'"),
            ({"num_key_value_heads": 3}, "does not divide"),
            ({"hidden_size": "16"}, "`hidden_size` must be a whole number"),
            ({"vocab_size": 2**70}, "`vocab_size` must be a whole number"),
        ]:
            self.save(self.tensors, **options)
            self.assert_not_read("config.json", cause)

    def test_refuses_weights_that_do_not_fit(self):
        self.save(self.tensors, mlp_bias=True)
        self.assert_not_read("lack", "gate_proj.bias")
        self.save(self.tensors, intermediate_size=25)
        self.assert_not_read("[24, 16]", "[25, 16]")
        self.save(self.tensors | {"model.layers.1.mlp.up_proj.weight": self.random((24, 16))})
        self.assert_not_read("layers.1.mlp.up_proj", "no place")
        self.save(self.tensors | {"model.norm.weight": np.ones(16, np.int8)})
        self.assert_not_read("I8")

    def test_a_shard_is_never_overwritten(self):
        shard = self.model / "part-0.safetensors"
        before = shard.read_bytes()
        command = ["hlxc", self.model, "--target", "portable", "--loss", "none", "--no-generate", "-o", shard]
        self.assert_refused(command, shard.name, "also an input")
        self.assertEqual(shard.read_bytes(), before)

    def test_refuses_broken_files(self):
        index, config = self.model / "model.safetensors.index.json", self.model / "config.json"
        (self.model / "part-1.safetensors").unlink()
        self.assert_not_read("part-1.safetensors")
        index.write_text(json.dumps({"weight_map": {"lm_head.weight": "../other.safetensors"}}))
        self.assert_not_read("in the model's folder")
        index.rename(self.model / "pytorch_model.bin")
        self.assert_not_read("save_pretrained")
        for text, cause in [('{"a": 1,\n"a": 2}', "duplicate key"), ('{"a":\n', "line 2"), ("[" * 99999, "nested")]:
            config.write_text(text)
            self.assert_not_read("config.json", cause)
