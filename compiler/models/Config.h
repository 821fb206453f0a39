// A language model as a list of layers, each a choice of mixer, feed-forward and norms. Every front end that reads an
// architecture, rather than a graph, fills this in.
#pragma once

#include "compiler/models/WeightNames.h"
#include "runtime/support/Status.h"

#include <cstdint>
#include <variant>
#include <vector>

namespace hlx::transformer {

struct Norm {
  enum class Kind { Layer, Rms };

  Kind kind = Kind::Layer;
  double epsilon = 1e-5;
  /// Only layer norms have one.
  bool bias = true;
  /// Added to the stored gain. Gemma stores the gain's difference from one.
  double gainOffset = 0;

  bool operator==(const Norm &) const = default;
};

struct Rotary {
  /// How the frequencies are stretched to a longer context than the model first had.
  enum class Scaling { None, Linear, Llama3, Yarn };

  /// How many of a head's elements turn, from the first on. Even.
  int64_t size = 0;
  /// Whether a pair is two neighbours, `(2i, 2i + 1)`, rather than `(i, i + size / 2)`.
  bool interleaved = false;
  double base = 10000;
  Scaling scaling = Scaling::None;
  double factor = 1;
  int64_t originalContext = 0;
  /// Pairs that turn fewer times than `slowTurns` over the original context are stretched fully, those that turn more
  /// often than `fastTurns` not at all.
  double slowTurns = 1, fastTurns = 4;
  /// Whether YaRN rounds the ends of its ramp to whole pairs.
  bool roundRamp = true;
  /// If not empty, a divisor of each pair's frequency.
  std::vector<double> divisors;
  /// If not empty, these take their place throughout a text that outgrows the original context, as in LongRoPE.
  std::vector<double> longDivisors;
  /// Multiplies the cosines and sines.
  double amplitude = 1;

  bool operator==(const Rotary &) const = default;
};

struct Attention {
  /// What one RMS norm of the queries or keys spans. It comes before the rotation.
  enum class QueryKeyNorm { None, EachHead, AllHeads };

  int64_t heads = 1, kvHeads = 1, headSize = 1;
  bool causal = true;
  /// How many tokens a token sees on each side that it looks to, counting itself. Zero is no limit.
  int64_t window = 0;
  double scale = 1;
  /// Bounds the scores: `cap * tanh(score / cap)`.
  std::optional<double> softcap;
  QueryKeyNorm queryKeyNorm = QueryKeyNorm::None;
  std::optional<Rotary> rotary;
  bool qkvBias = false, outputBias = false;
  /// Whether the query's projection also gives each head a gate, whose sigmoid multiplies the head's output.
  bool gatesOutput = false;

  bool operator==(const Attention &) const = default;
};

/// Attention's V and O projections alone, which mix no tokens.
struct ValueOutput {
  bool bias = false;

  bool operator==(const ValueOutput &) const = default;
};

enum class Activation { Gelu, GeluTanh, Relu, Silu, Tanh };

/// Linear attention with a state of fixed size, after a short causal convolution. See layers/DeltaRule.h.
struct GatedDeltaNet {
  /// Neighbouring value heads share a head of queries and keys.
  int64_t keyHeads = 1, valueHeads = 1, keySize = 1, valueSize = 1;
  int64_t convolutionWidth = 4;
  Activation activation = Activation::Silu;

  bool operator==(const GatedDeltaNet &) const = default;
};

/// The part of a layer that moves information between tokens.
using Mixer = std::variant<Attention, ValueOutput, GatedDeltaNet>;

struct Mlp {
  int64_t width = 0;
  Activation activation = Activation::Gelu;
  /// `activation(gate) * up` in place of `activation(up)`.
  bool gated = false;
  bool bias = false;

  bool operator==(const Mlp &) const = default;
};

struct Experts {
  /// The form of each. Experts have no biases.
  Mlp mlp;
  int64_t count = 0, perToken = 2;
  /// Whether a token's chosen weights are scaled to sum to one.
  bool normalize = true;
  /// Above zero, the width of one more expert that every token takes, through a gate of its own.
  int64_t sharedWidth = 0;

  bool operator==(const Experts &) const = default;
};

/// The part of a layer that works on each token alone.
using FeedForward = std::variant<Mlp, Experts>;

/// Where the norms of a layer's two branches stand.
enum class NormPlacement {
  /// `x + branch(norm(x))`
  Before,
  /// `x + norm(branch(x))`
  After,
  Both,
  /// `norm(x + branch(x))`, as in BERT.
  AfterSum,
};

struct Layer {
  Mixer mixer;
  FeedForward feedForward;
  NormPlacement norms = NormPlacement::Before;
  /// Multiplies what each branch adds to the residual stream.
  double branchScale = 1;

  bool operator==(const Layer &) const = default;
};

/// The loss that spreads the tokens over the experts.
struct Balancing {
  enum class Kind {
    /// The mean of each layer's own loss, as in the Switch Transformer.
    EachLayer,
    /// One loss over the tokens of all layers, times the experts per token, as in `transformers`.
    Pooled,
  };

  Kind kind = Kind::EachLayer;
  double weight = 0;
};

/// How weights are drawn at load time, for a model that comes without any.
struct Initializer {
  double stddev = 0.02;
  /// Whether projections into the residual stream start smaller by `sqrt(2 * layers)`, as GPT-2's do.
  bool scalesByDepth = false;
};

/// A head that gives one row of logits for a whole sequence.
struct Classifier {
  /// Which token stands for the sequence.
  enum class Pooling { First, LastBeforePadding };

  int64_t classes = 2;
  Pooling pooling = Pooling::LastBeforePadding;
  /// For `LastBeforePadding`, or -1.
  int64_t paddingToken = -1;
  /// If set, a square projection and this activation come before the last projection.
  std::optional<Activation> hiddenActivation;
  bool bias = false;
};

/// The rate of dropout at each site. A `Config` has them as shares of the one rate that a run sets.
struct DropoutRates {
  double embedding = 0, attention = 0;
  /// On what each branch of a layer gives.
  double mixer = 0, feedForward = 0;
  /// Before each of a classifier's projections.
  double pooled = 0, classifier = 0;
};

struct Config {
  int64_t vocabulary = 0, width = 0;
  /// The longest sequence that the positions allow, and the number of rows of a learned table. Zero is no limit.
  int64_t positionLimit = 0;
  bool learnedPositions = false;
  /// Whether learned positions count only the tokens that are no padding, from after `paddingToken`, as RoBERTa's do.
  /// The table then has that many rows more.
  bool positionsSkipPadding = false;
  /// The rows of a table that tells the texts of a pair apart. With several, `token_type_ids` is an input.
  int64_t tokenTypes = 0;
  /// Whether `attention_mask` is an input, which hides the tokens at its zeros.
  bool masksPadding = false;
  double embeddingScale = 1;
  /// A token whose row gets no gradient from being looked up, or -1.
  int64_t paddingToken = -1;

  std::vector<Layer> layers;
  /// The form of every norm.
  Norm norm;
  /// Whether the one norm outside the layers follows the embeddings, rather than the last layer.
  bool normsEmbeddings = false;
  Balancing balancing;

  /// If set, it takes the place of the head over the vocabulary.
  std::optional<Classifier> classifier;
  bool tiedEmbeddings = false;
  double logitScale = 1;
  /// Bounds the logits: `cap * tanh(logit / cap)`.
  std::optional<double> logitSoftcap;

  DropoutRates dropout{1, 1, 1, 1};

  WeightNames names;
  std::optional<Initializer> initializer;
};

/// Whether the model predicts each next token, and no layer lets a token see a later one.
bool isCausal(const Config &config);

/// Whether a layer carries a state from token to token, rather than a cache with a row for each.
bool isRecurrent(const Config &config);

/// The length beyond which a text is rotated by `Rotary::longDivisors`, if the model has any.
std::optional<int64_t> longTextThreshold(const Config &config);

/// The sizes that a plan is compiled for.
struct Extents {
  int64_t batch = 1, sequence = 1;
  /// The length of the KV caches.
  int64_t context = 1;
  /// How many texts are decoded at once.
  int64_t slots = 1;
};

inline constexpr int64_t kMaxLayers = 1024, kMaxExperts = 1024, kMaxExpertsPerToken = 128, kMaxConvolutionWidth = 16;
/// For every other count: widths, vocabulary, batch, positions.
inline constexpr int64_t kMaxExtent = int64_t(1) << 24;

/// Refuses extents that the model cannot take, and tensors too large to index.
Status checkSizes(const Config &config, const Extents &extents);

} // namespace hlx::transformer
