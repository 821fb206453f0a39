// Each family is one file, which starts from its parent and says how it differs. Architecture.cpp lists them.
//
//   GPT-2
//   BERT-like  -- BERT -- RoBERTa
//              -- DistilBERT
//   Llama-like -- Llama -- Granite, SmolLM3
//              -- Mistral, Mixtral, Qwen2, Phi-3, OLMo 2
//              -- Qwen3-like -- Qwen3, Qwen3-MoE
//                            -- Qwen3-Next-like -- Qwen3-Next, Qwen3.5
//              -- Gemma-like -- Gemma 2, Gemma 3
#pragma once

#include "compiler/models/families/Architecture.h"

namespace hlx::transformer {

Architecture readGpt2(const Settings &settings);
Architecture readLlama(const Settings &settings);
Architecture readMistral(const Settings &settings);
Architecture readMixtral(const Settings &settings);
Architecture readQwen2(const Settings &settings);
Architecture readQwen3(const Settings &settings);
Architecture readQwen3Moe(const Settings &settings);
Architecture readQwen3Next(const Settings &settings);
Architecture readQwen35(const Settings &settings);
Architecture readQwen35Moe(const Settings &settings);
Architecture readQwen35Multimodal(const Settings &settings);
Architecture readGemma2(const Settings &settings);
Architecture readGemma3(const Settings &settings);
Architecture readGemma3Multimodal(const Settings &settings);
Architecture readPhi3(const Settings &settings);
Architecture readSmolLm3(const Settings &settings);
Architecture readOlmo2(const Settings &settings);
Architecture readGranite(const Settings &settings);
Architecture readBert(const Settings &settings);
Architecture readRoberta(const Settings &settings);
Architecture readDistilBert(const Settings &settings);

/// What a descendant of Llama takes for an absent key. These are Llama's own.
struct Defaults {
  int64_t vocabulary = 32000, width = 4096, mlpWidth = 11008, layers = 32, heads = 32;
  /// Zero for as many as the query heads.
  int64_t kvHeads = 0;
  /// Zero for the width over the heads.
  int64_t headSize = 0;
  int64_t maxPositions = 2048;
  double normEpsilon = 1e-6, rotaryBase = 10000;
  int64_t paddingToken = -1;
  bool tiedEmbeddings = false;
  const char *activationKey = "hidden_act", *activation = "silu";
  /// Off for a family that reads the rotation in its own way.
  bool readsRotary = true;
};

/// RMS norms before rotary attention and a gated MLP, without biases.
Architecture readLlamaLike(const Settings &settings, const Defaults &defaults);
/// That, with the biases that Llama's keys ask for.
Architecture readLlama(const Settings &settings, const Defaults &defaults);
/// Qwen3 without its windows.
Architecture readQwen3Like(const Settings &settings, const Defaults &defaults);
/// That, with gated delta nets and gated attention.
Architecture readQwen3NextLike(const Settings &settings, Defaults defaults);
/// What Gemma 2 and 3 share. Unless `layer_types` says otherwise, each `fullPeriod`th layer has no window.
Architecture readGemmaLike(const Settings &settings, Defaults defaults, int64_t fullPeriod);

/// Windows on the layers from `max_window_layers` on, if `use_sliding_window` asks for them.
void readQwenWindows(const Settings &settings, Config &config);

/// Experts in the layers that `decoder_sparse_step` and `mlp_only_layers` leave. `experts` holds the defaults.
void readQwenExperts(const Settings &settings, Experts experts, int64_t fallbackWidth, Config &config);
/// Those, beside a shared one.
void readExpertsWithShared(const Settings &settings, Experts experts, Config &config);

/// The keys and defaults of a descendant of BERT. These are BERT's own.
struct EncoderKeys {
  const char *width = "hidden_size", *heads = "num_attention_heads", *layers = "num_hidden_layers";
  const char *mlpWidth = "intermediate_size", *activation = "hidden_act";
  int64_t vocabulary = 30522, layerCount = 12, paddingToken = 0;
};

/// Learned positions, bidirectional attention with a mask, norms after the sums, and a classifier.
Architecture readBertLike(const Settings &settings, const EncoderKeys &keys);
/// That, with BERT's token types and dropout.
Architecture readBert(const Settings &settings, const EncoderKeys &keys);

} // namespace hlx::transformer
