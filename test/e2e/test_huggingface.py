"""Reading Hugging Face folders. test/models/FamiliesTest.cpp holds each family's numbers against `transformers`."""

import json

import numpy as np
from folders import TENSORS, FolderTest
from harness import load_tensors, read_header, run, save_tensors

SPEC = """
{layers: 1, width: 16, norm: rms, norm_epsilon: 1e-6, positions: rotary, bias: false,
 attention: {heads: 4, kv_heads: 2}, mlp: {width: 24, activation: swiglu}}
"""


class HuggingFaceTest(FolderTest):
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

    def test_experts_keep_their_names(self):
        """In gradients, checkpoints and exports, whether a file has a tensor for each expert or for all."""
        dense = {name: tensor for name, tensor in self.tensors.items() if ".mlp." not in name}
        router, gate, up, down = (self.random(shape) for shape in [(3, 16), (3, 24, 16), (3, 24, 16), (3, 16, 24)])
        options = {"model_type": "mixtral", "num_local_experts": 3}
        mlp, moe = "model.layers.0.mlp", "model.layers.0.block_sparse_moe"
        fused = {f"{mlp}.experts.gate_up_proj": np.concatenate([gate, up], 1), f"{mlp}.experts.down_proj": down}
        self.save(dense | fused | {f"{mlp}.gate.weight": router}, **options)
        expected = self.gradients(self.model)

        stacks = {"w1": gate, "w3": up, "w2": down}
        apart = {f"{moe}.experts.{e}.{name}.weight": stacks[name][e] for name in stacks for e in range(3)}
        self.save(dense | apart | {f"{moe}.gate.weight": router}, **options)
        actual = self.gradients(self.model)
        for expert, gradient in enumerate(expected[f"grad.{mlp}.experts.down_proj"]):
            np.testing.assert_allclose(actual[f"grad.{moe}.experts.{expert}.w2.weight"], gradient, atol=1e-5)

        name, checkpoint = f"{moe}.experts.1.w2.weight", self.folder / "trained.safetensors"
        run("hlx-run", self.plan, "--train", "--data", self.batch(), "--steps", 1, "--checkpoint", checkpoint)
        trained = load_tensors(checkpoint)
        self.assertTrue(0 < np.abs(trained[name] - apart[name]).max() < 1e-3)
        np.testing.assert_equal(load_tensors(self.export(trained) / "model.safetensors")[name], trained[name])
        self.compile(self.model, "--loss", "none", "--weight-type", "fp8", "--weights", checkpoint)

        adapters = {f"{moe}.gate.weight.lora_A": router[:1], f"{moe}.gate.weight.lora_B": router[:, :1]}
        out = self.export(adapters | {"lora_alpha": np.float32(1)}, "--export-format", "peft")
        self.assertEqual(json.loads((out / "adapter_config.json").read_text())["target_modules"], ["gate"])

    def test_fp8_weights_load_with_their_scales(self):
        """By matrix, by row, and by blocks of which the last are cut short."""
        stored, decoded = dict(self.tensors), dict(self.tensors)
        for module, shape, block in [
            ("gate_proj", (), (24, 16)),
            ("up_proj", (24, 1), (1, 16)),
            ("down_proj", (2, 3), (10, 10)),
        ]:
            name = f"model.layers.0.mlp.{module}.weight"
            codes = self.generator.integers(0x20, 0x40, stored[name].shape) | self.generator.choice(
                [0, 0x80], stored[name].shape
            )
            values = np.where(codes & 0x80, -1, 1) * (1 + (codes & 7) / 8) * 2.0 ** ((codes >> 3 & 15) - 7)
            scales = np.float32(self.generator.uniform(0.1, 1, shape))
            everywhere = np.kron(np.atleast_2d(scales), np.ones(block))[: len(codes), : codes.shape[1]]
            decoded[name] = np.float32(values * everywhere)
            stored |= {
                name: np.uint8(codes),
                f"{name}_scale_inv": scales,
                name.replace("weight", "input_scale"): scales,
            }
        self.save(decoded)
        self.compile(self.model)
        expected = self.logits()
        self.save(stored, quantization_config={"quant_method": "fp8", "weight_block_size": [10, 10]})
        for shard in self.model.glob("part-*"):
            header, data = read_header(shard)
            text = json.dumps(header).replace('"U8"', '"F8_E4M3"').encode()
            shard.write_bytes(len(text).to_bytes(8, "little") + text + data)

        self.compile(self.model)
        np.testing.assert_allclose(self.logits(), expected, atol=1e-4)
        self.compile(self.model, "--lora", 2, "--lora-target", "down_proj")
        np.testing.assert_allclose(self.logits(), expected, atol=1e-4)
        checkpoint = self.folder / "trained.safetensors"
        run(
            "hlx-run", self.plan, "--train", "--data", self.batch(), "--steps", 1, "--lr", 0, "--checkpoint", checkpoint
        )
        run("hlxc", self.model, "--weights", checkpoint, "--export", self.folder / "out")
        exported = load_tensors(self.folder / "out/model.safetensors")
        self.assertEqual(set(exported), set(decoded))
        for name, values in decoded.items():
            np.testing.assert_allclose(exported[name], values, rtol=1e-6)
        self.assertNotIn("quantization", (self.folder / "out/config.json").read_text())

    def test_a_configuration_alone_trains_from_scratch(self):
        for file in self.model.glob("*.safetensors*"):
            file.unlink()
        self.assertIn("drawn at random", self.compile(self.model))
        checkpoint = self.folder / "trained.safetensors"
        run("hlx-run", self.plan, "--train", "--data", self.batch(), "--steps", 1, "--checkpoint", checkpoint)
        exported = load_tensors(self.export(load_tensors(checkpoint)) / "model.safetensors")
        self.assertEqual(set(exported), set(self.tensors))
        self.assertAlmostEqual(exported["lm_head.weight"].std(), 0.02, delta=0.002)

    def test_finds_a_repository_in_the_cache(self):
        repository = self.folder / "home/hub/models--some-one--tiny.1"
        (repository / "snapshots").mkdir(parents=True)
        (repository / "refs").mkdir()
        (repository / "refs/main").write_text("abc")
        self.model.rename(repository / "snapshots/abc")
        env = {"HF_HOME": self.folder / "home", "HF_HUB_CACHE": None, "HUGGINGFACE_HUB_CACHE": None}
        self.assertIn("lm_head", run("hlxc", "some-one/tiny.1", "--explain", env=env).stdout)
        self.assertIn(
            "hf download some-one/other", run("hlxc", "some-one/other", "--explain", env=env, status=1).stderr
        )

    def test_a_decoder_gets_a_fresh_head_that_trains_beside_adapters(self):
        flags = ["--labels", 'bad,so "so",good']
        self.assertIn("drawn at random", self.compile(self.model, *flags, "--lora", 2, "--lora-target", "q_proj"))
        adapters = {f"model.layers.0.self_attn.q_proj.weight.lora_{letter}" for letter in "AB"}
        self.assertEqual(set(self.trainable()), adapters | {"score.weight"})

        out = self.export({"score.weight": self.random((3, 16))}, *flags)
        config = json.loads((out / "config.json").read_text())
        self.assertEqual(config["architectures"], ["LlamaForSequenceClassification"])
        self.assertEqual(config["id2label"], {"0": "bad", "1": 'so "so"', "2": "good"})
        self.assertNotIn("lm_head.weight", load_tensors(out / "model.safetensors"))
        self.assertNotIn("drawn at random", self.compile(out, "--loss", "none"))

    def test_refuses_options_that_it_does_not_implement(self):
        for options, cause in [
            ({"model_type": "gemma"}, "'gemma'"),
            ({"architectures": ["LlamaForTokenClassification"]}, "LlamaForCausalLM"),
            ({"quantization_config": {"bits": 4}}, "quantization_config"),
            ({"rope_scaling": {"type": "spiral"}}, "'spiral'"),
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
