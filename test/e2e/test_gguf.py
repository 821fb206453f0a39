"""Reading and writing GGUF. test/peers/gguf_families.py holds the files against llama.cpp itself."""

import json
import re

import numpy as np
from gguf_files import Tensor, read_gguf, write_gguf
from harness import ToolTest, load_tensors, run, save_tensors

SIZES = {"vocab_size": 272, "hidden_size": 32, "intermediate_size": 256, "num_hidden_layers": 2, "head_dim": 8}
SIZES |= {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 64, "pad_token_id": None}
LLAMA3 = {"rope_type": "llama3", "factor": 8, "low_freq_factor": 1, "high_freq_factor": 4}
LONG_ROPE = {"rope_type": "longrope", "short_factor": [1, 2], "long_factor": [3, 5]}
GEMMA = {"sliding_window": 3, "query_pre_attn_scalar": 8}
EXPERTS = {"num_experts": 3, "num_experts_per_tok": 2, "moe_intermediate_size": 8, "norm_topk_prob": True}
DELTA_NETS = {"linear_num_key_heads": 2, "linear_num_value_heads": 8, "full_attention_interval": 2}
DELTA_NETS |= {"linear_key_head_dim": 32, "linear_value_head_dim": 32}
FAMILIES = {
    "llama": {"rope_scaling": LLAMA3 | {"original_max_position_embeddings": 32}, "attention_bias": True},
    "mixtral": {"num_local_experts": 3},
    "qwen2": {"rope_scaling": {"rope_type": "yarn", "factor": 4, "original_max_position_embeddings": 16}},
    "qwen3": {"tie_word_embeddings": True},
    "qwen3_moe": EXPERTS,
    "gemma2": GEMMA | {"attn_logit_softcapping": 2},
    "gemma3_text": GEMMA | {"sliding_window_pattern": 2, "rope_scaling": {"rope_type": "linear", "factor": 8}},
    "phi3": {"rope_scaling": LONG_ROPE, "partial_rotary_factor": 0.5, "original_max_position_embeddings": 4},
    "qwen3_5_text": DELTA_NETS,
    "qwen3_5_moe_text": DELTA_NETS | EXPERTS | {"shared_expert_intermediate_size": 4},
    "smollm3": {"num_hidden_layers": 4},
    "olmo2": {},
    "granite": {"embedding_multiplier": 3, "residual_multiplier": 0.5, "attention_multiplier": 0.25},
}
QUERY = "model.layers.0.self_attn.q_proj.weight"
IDS = np.array([[3, 200, 7, 7, 90, 1]])


def in_pairs(rows):
    """llama.cpp's order of the rows of Q and K."""
    return rows.reshape(-1, 2, 4, rows.shape[-1]).swapaxes(1, 2).reshape(rows.shape)


class GgufTest(ToolTest):
    def setUp(self):
        super().setUp()
        self.generator = np.random.default_rng(0)
        self.model = self.folder / "model"
        self.model.mkdir()

    def random(self, *shape):
        return self.generator.normal(0, 0.3, shape).astype(np.float32)

    def make_folder(self, family="llama", **options):
        """Returns its random weights, whose names and shapes the compiler gives."""
        weights_file = self.model / "model.safetensors"
        weights_file.unlink(missing_ok=True)
        (self.model / "config.json").write_text(json.dumps(SIZES | {"model_type": family} | options))
        weights = {}
        for line in self.graph(self.model).splitlines():
            if found := re.search(r'hlx.buffer parameter @"?([^" ]+).*tensor<([\dx]+)xf32>', line):
                name, shape = found[1], [int(size) for size in found[2].split("x")]
                for index in range(shape.pop(0) if "{expert}" in name else 1):
                    weights[name.format(expert=index)] = self.random(*shape)
        save_tensors(weights_file, weights)
        return weights

    def graph(self, model):
        return run("hlxc", model, "--emit", "import", "--dim", "batch=1", "--dim", "sequence=6").stdout

    def export(self, model, name, *flags):
        self.said = run("hlxc", model, "--export", self.folder / name, *flags).stderr
        return self.folder / name

    def adapters(self):
        tensors = {f"{QUERY}.lora_A": self.random(2, 32), f"{QUERY}.lora_B": self.random(32, 2)}
        path = save_tensors(self.folder / "run.safetensors", tensors | {"lora_alpha": np.float32(3)})
        return path, *tensors.values()

    def compile(self, model, *flags):
        plan = self.folder / "plan.hlx"
        sizes = ["--dim", "batch=1", "--dim", "sequence=6"]
        run("hlxc", model, "-o", plan, "--target", "portable", "--no-generate", "--optimizer", "adamw", *sizes, *flags)
        return plan

    def logits(self, model):
        inputs, output = save_tensors(self.folder / "in.safetensors", {"input_ids": IDS}), self.folder / "out"
        run("hlx-run", self.compile(model, "--loss", "none"), "--input", inputs, "--output", output)
        return load_tensors(output)["logits"]

    def test_each_family_comes_back_with_its_weights_and_settings(self):
        for family, options in FAMILIES.items():
            with self.subTest(family):
                weights = self.make_folder(family, **options)
                exported = self.export(self.model, "model.gguf")
                back = load_tensors(self.export(exported, "back.safetensors"))
                self.assertEqual(self.said.count("warning"), 1, self.said)  # That there is no tokenizer.
                self.assertEqual(back.keys(), weights.keys())
                for name, weight in weights.items():
                    # Gemma's gains are stored with one added.
                    np.testing.assert_allclose(back[name], weight, rtol=0, atol=2e-7, err_msg=name)

    def test_a_file_computes_what_its_folder_does(self):
        # No key holds this Gemma's scale, so the queries make up for it. GPT-2's matrices are transposed.
        for family, options in [
            ("llama", FAMILIES["llama"] | {"num_hidden_layers": 1}),
            ("gemma3_text", FAMILIES["gemma3_text"] | {"query_pre_attn_scalar": 20}),
            ("gpt2", {"num_hidden_layers": 1}),
        ]:
            with self.subTest(family):
                self.make_folder(family, **options)
                found = self.logits(self.export(self.model, "model.gguf"))
                np.testing.assert_allclose(found, self.logits(self.model), rtol=0, atol=2e-5)

    def test_the_file_is_laid_out_as_llama_cpp_expects(self):
        weights = self.make_folder(**FAMILIES["llama"])
        keys, tensors = read_gguf(self.export(self.model, "model.gguf"))
        self.assertEqual((keys["general.architecture"], keys["llama.attention.head_count_kv"]), ("llama", 2))
        np.testing.assert_array_equal(tensors["blk.0.attn_q.weight"].values(), in_pairs(weights[QUERY]))
        bias = weights["model.layers.1.self_attn.k_proj.bias"]
        np.testing.assert_array_equal(tensors["blk.1.attn_k.bias"].values(), in_pairs(bias[:, None])[:, 0])
        np.testing.assert_allclose(tensors["rope_freqs.weight"].values(), [1, 8, 8, 8])

    def test_value_heads_are_reordered_even_inside_blocks(self):
        name = "model.layers.0.linear_attn.out_proj.weight"
        weight = self.make_folder("qwen3_5_text", **DELTA_NETS)[name]
        _, tensors = read_gguf(self.export(self.model, "model.gguf"))
        tiled = weight.reshape(32, 2, 4, 32).swapaxes(1, 2).reshape(32, 256)
        np.testing.assert_array_equal(tensors["blk.0.ssm_out.weight"].values(), tiled)
        back = load_tensors(
            self.export(self.export(self.model, "q6.gguf", "--weight-type", "q6_k"), "back.safetensors")
        )
        self.assertIn("1 matrices become q8_0", self.said)
        self.assertLess(np.linalg.norm(back[name] - weight), 0.02 * np.linalg.norm(weight))

    def test_quantised_weights_train_and_keep_their_bytes(self):
        self.make_folder()
        base = self.export(self.model, "base.gguf", "--weight-type", "q4_k")
        self.assertIn("are q8_0, since their rows are not whole blocks of q4_k", self.said)
        keys, before = read_gguf(base)
        types = [before[name].type for name in ("blk.0.ffn_down.weight", "blk.0.attn_q.weight", "output_norm.weight")]
        self.assertEqual(types, ["Q4_K", "Q8_0", "F32"])
        self.assertEqual(read_gguf(self.export(base, "copy.gguf")), (keys, before))

        checkpoint = self.folder / "run.safetensors"
        data = save_tensors(self.folder / "data.safetensors", {"input_ids": IDS, "labels": np.roll(IDS, -1)})
        plan = self.compile(base, "--lora", 2, "--lora-target", "*.0.mlp.down_proj*")
        run("hlx-run", plan, "--train", "--data", data, "--steps", 2, "--checkpoint", checkpoint)
        _, after = read_gguf(self.export(base, "tuned.gguf", "--weights", checkpoint))
        self.assertEqual([name for name in before if before[name] != after[name]], ["blk.0.ffn_down.weight"])
        self.assertEqual(after["blk.0.ffn_down.weight"].type, "Q8_0")
        self.export(base, "tuned.gguf", "--weights", checkpoint, "--weight-type", "q4_k")
        self.assertIn("rounds much of a small change away", self.said)

    def test_adapters_are_merged_or_written_apart(self):
        weights = self.make_folder()
        checkpoint, down, up = self.adapters()
        for model in (self.model, self.export(self.model, "base.gguf")):
            _, merged = read_gguf(self.export(model, "merged.gguf", "--weights", checkpoint))
            expected = in_pairs(weights[QUERY] + 1.5 * up @ down)
            np.testing.assert_allclose(merged["blk.0.attn_q.weight"].values(), expected, atol=1e-6)
            keys, pair = read_gguf(
                self.export(model, "a.gguf", "--weights", checkpoint, "--export-format", "gguf-lora")
            )
            self.assertEqual((keys["general.type"], keys["adapter.lora.alpha"]), ("adapter", 3))
            name = "blk.0.attn_q.weight"
            self.assertEqual(pair, {f"{name}.lora_a": Tensor.of(down), f"{name}.lora_b": Tensor.of(in_pairs(up))})
        self.assert_refused(["hlxc", self.folder / "a.gguf", "--emit", "import"], "not a model", "'adapter'")

    def tokens(self, model, text):
        data = self.write("data.jsonl", json.dumps({"text": text}))
        plan = self.compile(model, "--loss", "none")
        return json.loads(run("hlx-run", plan, "--show-data", "--data", data, "--json").stdout)["tokens"]

    def check_vocabulary(self, vocabulary, text, expected):
        self.make_folder(num_hidden_layers=1)
        keys, tensors = read_gguf(self.export(self.model, "bare.gguf"))
        keys |= {f"tokenizer.ggml.{key}": value for key, value in vocabulary.items()}
        self.assertEqual(self.tokens(write_gguf(self.folder / "words.gguf", keys, tensors), text), expected)

    def test_sentencepiece_merges_by_score(self):
        pieces = ["<unk>", "<s>", "</s>", "<0x21>", "▁", "a", "b", "ab", "▁a"]
        vocabulary = {"model": "llama", "tokens": pieces, "token_type": [2, 3, 3, 6, 1, 1, 1, 1, 1]}
        vocabulary |= {"scores": [0.0] * 7 + [-2.0, -1.0], "bos_token_id": 1, "eos_token_id": 2}
        self.check_vocabulary(vocabulary, "abab!", [1, 8, 6, 7, 3, 2])

    def test_a_split_rule_goes_by_its_name(self):
        vocabulary = {"model": "gpt2", "tokens": ["<b>", "<e>", "1", "11"], "token_type": [3, 3, 1, 1]}
        vocabulary |= {"merges": ["1 1"], "bos_token_id": 0, "eos_token_id": 1}
        self.check_vocabulary(vocabulary | {"pre": "llama-bpe"}, "1111", [0, 3, 2, 2, 1])
        self.check_vocabulary(vocabulary | {"pre": "qwen2"}, "1111", [2, 2, 2, 2, 1])
        with self.assertRaisesRegex(AssertionError, "'unheard-of' is not supported"):
            self.check_vocabulary(vocabulary | {"pre": "unheard-of"}, "1111", [])

    def test_a_folders_tokenizer_is_written(self):
        self.make_folder(num_hidden_layers=1)
        model = {"type": "BPE", "byte_fallback": True, "unk_token": "<unk>", "merges": ["▁ a", "a b"]}
        model["vocab"] = {"<unk>": 0, "<0x21>": 1, "▁": 2, "a": 3, "b": 4, "ab": 5, "▁a": 6}
        added = [{"id": 0, "content": "<unk>", "special": True}, {"id": 7, "content": "</s>", "special": True}]
        spaces = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": False}
        tokenizer = {"model": model, "added_tokens": added, "pre_tokenizer": spaces, "decoder": spaces}
        (self.model / "tokenizer.json").write_text(json.dumps(tokenizer))
        (self.model / "tokenizer_config.json").write_text(json.dumps({"eos_token": "</s>", "chat_template": "hi"}))
        exported = self.export(self.model, "model.gguf")
        keys, _ = read_gguf(exported)
        self.assertEqual(keys["tokenizer.ggml.tokens"][6:9], ["▁a", "</s>", "[PAD8]"])
        self.assertEqual(keys["tokenizer.ggml.token_type"][:9], [2, 6, 1, 1, 1, 1, 1, 3, 5])
        self.assertEqual((keys["tokenizer.ggml.eos_token_id"], keys["tokenizer.chat_template"]), (7, "hi"))
        self.assertEqual(self.tokens(exported, "abab!"), [6, 4, 5, 1, 7])

    def test_a_bad_file_is_refused_with_its_cause(self):
        self.make_folder()
        good = self.export(self.model, "good.gguf")
        keys, tensors = read_gguf(good)
        for changed_keys, changed_tensors, cause in [
            ({"general.architecture": "mamba"}, {}, "architecture is 'mamba'"),
            ({"llama.block_count": None}, {}, "`llama.block_count` is missing"),
            ({"llama.block_count": "2"}, {}, "`llama.block_count` is text"),
            ({"llama.block_count": 2**30}, {}, "`llama.block_count` is 1.07374e+09"),
            ({"llama.block_count": 1}, {}, "holds the tensor 'blk.1."),
            ({"llama.attention.head_count_kv": 3}, {}, "`llama.attention.head_count_kv` is 3"),
            ({"llama.feed_forward_length": [256, 128]}, {}, "differs between layers"),
            ({"llama.rope.scaling.type": "wavy"}, {}, "'wavy'"),
            ({}, {"blk.1.ffn_up.weight": None}, "lacks the tensor 'blk.1.ffn_up.weight'"),
            ({}, {"output_norm.weight": Tensor.of(np.ones(31))}, "'output_norm.weight' is F32[31]"),
            ({}, {"rope_freqs.weight": Tensor.of([1, 0, 1, 1])}, "must hold 4 positive numbers"),
            ({}, {"blk.0.ffn_down.weight": Tensor("IQ2_XXS", (32, 256), bytes(66 * 32))}, "is IQ2_XXS"),
        ]:
            path = write_gguf(self.folder / "bad.gguf", keys | changed_keys, tensors | changed_tensors)
            self.assert_refused(["hlxc", path, "--emit", "import"], "bad.gguf", cause)
        self.assert_refused(["hlxc", self.write("cut.gguf", good.read_bytes()[:-40]), "--emit", "import"], "truncated")
        self.assert_refused(["hlxc", good, "--export", good], "also an input")
        # Ollama's files have no ending.
        self.assertEqual(self.graph(self.write("sha256-1234", good.read_bytes())), self.graph(good))

    def test_what_llama_cpp_would_compute_otherwise_is_not_written(self):
        for family, options, cause in [
            ("llama", {"hidden_act": "relu"}, "activation"),
            ("qwen3_moe", FAMILIES["qwen3_moe"] | {"norm_topk_prob": False}, "unnormalised routing"),
            ("qwen2", {"rope_scaling": LLAMA3}, "rope_freqs.weight"),
        ]:
            self.make_folder(family, **options)
            self.assert_refused(["hlxc", self.model, "--export", self.folder / "model.gguf"], "cannot hold", cause)
            self.assertFalse((self.folder / "model.gguf").exists())
