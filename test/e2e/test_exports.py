"""Writing Hugging Face folders, and taking adapters back."""

import json
import re

import numpy as np
from folders import CONFIG, FolderTest
from harness import load_metadata, load_tensors, read_header, run, save_tensors

MODULE = "model.layers.0.mlp.up_proj"


def names_in(folder):
    return {str(file.relative_to(folder)) for file in folder.rglob("*") if file.is_file()}


class ExportTest(FolderTest):
    def adapters(self):
        down, up = self.random((2, 16)), self.random((24, 2))
        return {f"{MODULE}.weight.lora_A": down, f"{MODULE}.weight.lora_B": up, "lora_alpha": np.float32(6)}

    def merged(self, *inputs):
        run("hlxc", *inputs, "--export", self.folder / "merged.safetensors")
        return load_tensors(self.folder / "merged.safetensors")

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

    def test_writes_bf16_in_shards_that_load_again(self):
        out = self.export(
            {"model.norm.weight": np.ones(16, np.float32)}, "--weight-type", "bf16", "--shard-size", "9kB"
        )
        index = json.loads((out / "model.safetensors.index.json").read_text())
        self.assertEqual(index["metadata"]["total_size"], 2 * sum(tensor.size for tensor in self.tensors.values()))
        for name, shard in index["weight_map"].items():
            header, data = read_header(out / shard)
            self.assertEqual(header[name]["dtype"], "BF16")
            self.assertLessEqual(len(data), 9000)
        self.assertEqual(json.loads((out / "config.json").read_text())["torch_dtype"], "bfloat16")
        np.testing.assert_allclose(self.merged(out)["lm_head.weight"], self.tensors["lm_head.weight"], rtol=2**-8)

    def test_keeps_the_tokenizer_and_nothing_of_an_earlier_export(self):
        tokenizer = {"vocab.txt", "spiece.model", "tekken.json", "additional_chat_templates/tools.jinja"}
        (self.model / "additional_chat_templates").mkdir()
        for name in tokenizer | {"chat_template.jinja", "private.jsonl"}:
            (self.model / name).write_text(name)
        out = self.export(self.adapters(), "--shard-size", "9kB")
        (out / "notes.txt").write_text("mine")
        (self.model / "chat_template.jinja").unlink()
        self.export(self.adapters(), "--export-format", "peft")
        self.assertEqual(names_in(out), tokenizer | {"notes.txt", "adapter_config.json", "adapter_model.safetensors"})
        self.assertNotIn(str(self.folder), (out / "adapter_config.json").read_text())
        self.assert_refused(
            ["hlxc", self.model, "--weights", out / "adapter_model.safetensors", "--export", out], "input"
        )
        self.export(self.adapters())
        self.assertEqual(names_in(out), tokenizer | {"notes.txt", "config.json", "model.safetensors"})

    def test_writes_no_other_format_than_the_name_says(self):
        for name, flags in [
            ("x.onnx", []),
            ("x.PT", []),
            ("x.bin/", []),
            ("x.safetensors", ["--export-format", "peft"]),
        ]:
            self.assert_refused(["hlxc", self.model, "--export", f"{self.folder}/{name}", *flags], name)
            self.assertFalse((self.folder / name).exists())
        np.testing.assert_equal(self.merged(self.model), self.tensors)

    def test_takes_peft_adapters_back(self):
        trained = self.adapters() | {"model.norm.weight": self.random(16)}
        out = self.export(trained, "--export-format", "peft")
        expected = self.merged(self.model, "--weights", self.folder / "run.safetensors")
        np.testing.assert_equal(self.merged(self.model, "--weights", out), expected)
        np.testing.assert_equal(self.merged(out), expected)

        config = json.loads((out / "adapter_config.json").read_text())
        self.assertEqual(config["modules_to_save"], ["model.norm"])
        (out / "adapter_config.json").write_text(json.dumps(config | {"use_rslora": True, "lora_alpha": 3 * 2**0.5}))
        np.testing.assert_allclose(self.merged(out)[f"{MODULE}.weight"], expected[f"{MODULE}.weight"], atol=1e-6)
        for key, value in {"use_dora": True, "rank_pattern": {"up_proj": 4}, "init_lora_weights": "pissa"}.items():
            (out / "adapter_config.json").write_text(json.dumps(config | {key: value}))
            self.assert_refused(["hlxc", out, "--export", self.folder / "other"], key)

    def test_a_spec_exports_as_the_family_that_has_its_layers(self):
        llama = "norm: rms, positions: rotary, bias: false, mlp: {activation: swiglu"
        for family, keys in {
            "gpt2": "bias: false, tie_embeddings: true, attention: {heads: 2}",
            "llama": llama + ", bias: true}, attention: {heads: 4, kv_heads: 2, bias: true}",
            "qwen3": llama + "}, attention: {heads: 2, qk_norm: true, window: 2}",
            "mixtral": llama + ", experts: 3}, attention: {heads: 2, window: 3}",
        }.items():
            with self.subTest(family):
                spec = self.write("model.yaml", f"{{layers: 1, width: 8, context: 5, {keys}}}")
                printed = run("hlxc", spec, "--emit", "import").stdout
                shapes = re.findall(r"parameter @(\S+) : tensor<([\dx]+)xf32>", printed)
                weights = {name: self.random([int(size) for size in shape.split("x")]) for name, shape in shapes}
                flags, out = ["--weights", save_tensors(self.folder / "w.safetensors", weights)], self.folder / "out"
                run("hlxc", spec, *flags, "--export", f"{out}/")
                self.assertEqual(json.loads((out / "config.json").read_text())["model_type"], family)
                self.compile(spec, "--loss", "none", *flags)
                expected = self.logits()
                self.compile(out, "--loss", "none")
                np.testing.assert_allclose(self.logits(), expected, atol=1e-4)

    def train(self, *flags):
        """The first step's loss, and the checkpoint after it."""
        checkpoint, metrics = self.folder / "trained.safetensors", self.folder / "metrics.jsonl"
        for stale in (checkpoint, metrics):
            stale.unlink(missing_ok=True)
        files = ["--data", self.batch(), "--checkpoint", checkpoint, "--metrics", metrics]
        run("hlx-run", self.plan, "--train", "--steps", 1, *files, *flags)
        return json.loads(metrics.read_text())["loss"], checkpoint

    def test_adapters_know_their_base(self):
        self.compile(self.model, "--lora", 2, "--lora-target", "up_proj", "--lora-train", "model.norm")
        self.assertEqual(len(self.trainable()), 3)
        _, checkpoint = self.train()
        peft, out = self.folder / "peft", self.folder / "out"
        run("hlxc", self.model, "--weights", checkpoint, "--export", peft, "--export-format", "peft")
        # The same values in another type are the same model.
        self.save({name: tensor.astype(np.float32) for name, tensor in self.tensors.items()})
        self.merged(self.model, "--weights", checkpoint)

        self.save(self.tensors | {f"{MODULE}.weight": self.random((24, 16))})
        for adapters in (checkpoint, peft):
            for use in (["--export", out], ["--export", out, "--export-format", "peft"], ["--lora", 2, "--explain"]):
                self.assert_refused(["hlxc", self.model, "--weights", adapters, *use], "another base", MODULE)
        self.merged(self.model, "--weights", checkpoint, "--allow-other-base")

    def test_adapter_dropout_touches_only_the_adapters(self):
        self.compile(self.model, "--lora", 2, "--lora-target", "up_proj", "--lora-dropout", 0.5)
        # The adapters start at zero.
        self.assertAlmostEqual(self.train()[0], self.train("--dropout", 0)[0], places=5)
        weights = ["--weights", save_tensors(self.folder / "adapters.safetensors", self.adapters())]
        self.assertNotAlmostEqual(self.train(*weights)[0], self.train(*weights, "--dropout", 0)[0], places=3)
