// A transformer language model, as the YAML spec and Hugging Face's config.json both describe it.
#pragma once

#include "runtime/support/Status.h"

#include <cstdint>
#include <vector>

namespace hlx::transformer {

enum class Norm { Layer, Rms };
enum class Positions { Learned, Rotary, None };
/// `ValueOutput` has only the V and O projections, and so mixes no tokens.
enum class AttentionKind { Causal, Bidirectional, ValueOutput };
enum class Activation { Gelu, GeluTanh, Relu, Silu };

/// What may differ from layer to layer.
struct Layer {
  int64_t heads = 1, kvHeads = 1, headSize = 1;
  /// How many tokens a token sees on each side that it looks to, counting itself. Zero is no limit.
  int64_t window = 0;
  double scale = 1;
};

struct Rotary {
  /// How the frequencies are stretched to a longer context than the model first had.
  enum class Scaling { None, Linear, Llama3, Yarn };

  double base = 10000;
  Scaling scaling = Scaling::None;
  double factor = 1;
  int64_t originalContext = 0;
  /// Pairs that turn fewer times than `slowTurns` over the original context are stretched fully, those that turn more
  /// often than `fastTurns` not at all.
  double slowTurns = 1, fastTurns = 4;
  /// Whether YaRN rounds the ends of its ramp to whole pairs.
  bool roundRamp = true;
  /// Multiplies the cosines and sines.
  double amplitude = 1;
};

struct Experts {
  /// Zero for a dense feed-forward layer.
  int64_t count = 0;
  int64_t perToken = 2;
  /// Whether a token's chosen weights are scaled to sum to one.
  bool normalize = true;
  /// The weight of the load-balancing loss, which is averaged over the layers.
  double balanceLoss = 0.01;
};

/// The path of each module. Its tensors are `<path>.weight` and `<path>.bias`.
struct WeightNames {
  std::string tokens = "tokens", positions = "positions", finalNorm = "norm", head = "head";
  /// The rest stand under `<layers>.<index>.`.
  std::string layers = "layers";
  std::string attentionNorm = "attention_norm", mlpNorm = "mlp_norm";
  /// One projection for all three, or empty if each has its own.
  std::string qkv = "attention.qkv";
  std::string query, key, value = "attention.value", output = "attention.output";
  std::string queryNorm = "attention.query_norm", keyNorm = "attention.key_norm";
  std::string gate = "mlp.gate", up = "mlp.up", down = "mlp.down", router = "mlp.router";
  /// Whether the layers' matrices are `[in, out]`, as GPT-2's are, rather than `[out, in]`.
  bool inputMajor = false;
};

struct Config {
  int64_t vocabulary = 0, width = 0;
  /// The longest sequence that the positions allow, and the number of rows of a learned table. Zero is no limit.
  int64_t positionLimit = 0;
  std::vector<Layer> layers;

  Norm norm = Norm::Layer;
  double normEpsilon = 1e-5;
  Positions positions = Positions::Learned;
  Rotary rotary;

  AttentionKind attention = AttentionKind::Causal;
  /// An RMS norm over each head of the queries and keys, before the rotation.
  bool queryKeyNorm = false;

  int64_t mlpWidth = 0;
  Activation activation = Activation::Gelu;
  /// `activation(gate) * up` in place of `activation(up)`.
  bool gated = false;
  Experts experts;

  bool normBias = true, qkvBias = true, outputBias = true, mlpBias = true;
  bool tiedEmbeddings = false;
  /// A token whose row gets no gradient from being looked up, or -1.
  int64_t paddingToken = -1;
  /// Where dropout applies. Its rate is a run-time value.
  bool embeddingDropout = true, attentionDropout = true, residualDropout = true;

  WeightNames names;
  /// If set, weights are drawn at load time as GPT-2's are, with this spread. Otherwise they come with the model.
  std::optional<double> initStddev;
};

/// The sizes that a plan is compiled for.
struct Extents {
  int64_t batch = 1, sequence = 1;
  /// The length of the KV caches.
  int64_t context = 1;
};

inline constexpr int64_t kMaxLayers = 1024;
/// For every other count: widths, vocabulary, batch, positions.
inline constexpr int64_t kMaxExtent = int64_t(1) << 24;

/// Refuses extents that the model cannot take, and tensors too large to index.
Status checkSizes(const Config &config, const Extents &extents);

} // namespace hlx::transformer
