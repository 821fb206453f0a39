#include "compiler/frontend/spec/Spec.h"

#include "compiler/frontend/spec/Section.h"
#include "compiler/ir/Limits.h"

#include <algorithm>
#include <cmath>
#include <filesystem>

namespace hlx::spec {
namespace {

using namespace transformer;

constexpr int64_t kByteVocabulary = 260, kDefaultBatch = 8, kDefaultSequence = 256;
/// Numbers are read as doubles.
constexpr int64_t kMaxCount = (int64_t(1) << 53) - 1;
constexpr double kLargest = 1e30;
constexpr Range kPositive{0, kLargest, true}, kNotNegative{0, kLargest}, kBelowOne{0, 1, false, true};

int64_t required(const Section &section, std::string_view key, int64_t high) {
  if (!section.has(key))
    section.refuse(key, "is missing");
  return section.integer(key, 1, high).value_or(1);
}

std::string pathAt(const Section &section, std::string_view key, const std::string &specPath) {
  std::optional<std::string> given = section.text(key);
  if (!given)
    return {};
  std::error_code ignored;
  std::filesystem::path path = std::filesystem::absolute(specPath, ignored).parent_path() / *given;
  std::filesystem::path resolved = std::filesystem::weakly_canonical(path, ignored);
  return (resolved.empty() ? path : resolved).string();
}

/// A value for each layer, from one value or from a list that repeats.
std::vector<int64_t> perLayer(const Section &section, std::string_view key, size_t layers, int64_t low, int64_t high) {
  std::vector<int64_t> pattern = section.integers(key, low, high), values;
  if (pattern.size() > layers)
    section.refuse(key, joined("has ", pattern.size(), " values for ", layers, " layers"));
  for (size_t index = 0; index < layers && !pattern.empty(); ++index)
    values.push_back(pattern[index % pattern.size()]);
  return values;
}

/// Gives each layer its own variant of `attention`.
void readHeads(const Section &section, Attention attention, Config &config) {
  size_t count = config.layers.size();
  std::vector<int64_t> heads = perLayer(section, "heads", count, 1, kMaxExtent);
  std::vector<int64_t> kvHeads = perLayer(section, "kv_heads", count, 1, kMaxExtent);
  std::vector<int64_t> headSizes = perLayer(section, "head_size", count, 1, kMaxHeadSize);
  std::vector<int64_t> windows = perLayer(section, "window", count, 0, kMaxExtent);
  if (heads.empty())
    return section.refuse("heads", "is missing");

  for (size_t index = 0; index < count; ++index) {
    attention.heads = heads[index];
    attention.kvHeads = kvHeads.empty() ? attention.heads : kvHeads[index];
    attention.headSize = headSizes.empty() ? config.width / attention.heads : headSizes[index];
    attention.window = windows.empty() ? 0 : windows[index];
    attention.scale = 1 / std::sqrt(double(attention.headSize));
    if (attention.rotary)
      attention.rotary->size = attention.headSize;
    config.layers[index].mixer = attention;

    const char *sizeKey = headSizes.empty() ? "heads" : "head_size";
    if (headSizes.empty() && config.width % attention.heads != 0)
      section.refuse("heads", joined("is ", attention.heads, ", which does not divide the width, ", config.width));
    if (attention.heads % attention.kvHeads != 0)
      section.refuse("kv_heads",
                     joined("is ", attention.kvHeads, ", which does not divide the ", attention.heads, " heads"));
    if (attention.headSize > kMaxHeadSize)
      section.refuse(sizeKey, joined("gives heads of size ", attention.headSize, ", and the limit is ", kMaxHeadSize));
    if (attention.rotary && attention.headSize % 2 != 0)
      section.refuse(sizeKey,
                     joined("gives heads of size ", attention.headSize, ", but rotary positions need an even size"));
  }
}

void readMixers(const Section &root, const std::optional<Rotary> &rotary, Config &config) {
  enum class Kind { Causal, Bidirectional, ValueOutput };
  Section section = root.section("attention", {"heads", "kind", "kv_heads", "head_size", "window", "qk_norm", "bias"});
  Kind kind = section
                  .choice<Kind>("kind", {{"causal", Kind::Causal},
                                         {"bidirectional", Kind::Bidirectional},
                                         {"value_output", Kind::ValueOutput}})
                  .value_or(Kind::Causal);
  bool bias = section.flag("bias").value_or(config.norm.bias);
  if (kind != Kind::ValueOutput) {
    Attention attention{.causal = kind == Kind::Causal, .rotary = rotary, .qkvBias = bias, .outputBias = bias};
    if (section.flag("qk_norm").value_or(false))
      attention.queryKeyNorm = Attention::QueryKeyNorm::EachHead;
    return readHeads(section, attention, config);
  }
  section.forbid({"heads", "kv_heads", "head_size", "window", "qk_norm"}, "in value_output attention");
  if (rotary)
    root.refuse("positions", "cannot be rotary in value_output attention, which has no queries or keys");
  for (Layer &layer : config.layers)
    layer.mixer = ValueOutput{bias};
}

/// Puts a gated delta net in the place of some layers' attention.
void readDeltaNets(const Section &root, Config &config) {
  if (!root.has("delta_net"))
    return;
  Section section =
      root.section("delta_net", {"heads", "key_heads", "key_size", "value_size", "convolution", "layers"});
  GatedDeltaNet net{.valueHeads = required(section, "heads", kMaxExtent)};
  net.keyHeads = section.integer("key_heads", 1, kMaxExtent).value_or(net.valueHeads);
  net.keySize =
      section.integer("key_size", 1, kMaxExtent).value_or(std::max<int64_t>(config.width / net.valueHeads, 1));
  net.valueSize = section.integer("value_size", 1, kMaxExtent).value_or(net.keySize);
  net.convolutionWidth = section.integer("convolution", 1, kMaxConvolutionWidth).value_or(net.convolutionWidth);
  if (net.valueHeads % net.keyHeads != 0)
    section.refuse("key_heads", joined("is ", net.keyHeads, ", which does not divide the ", net.valueHeads, " heads"));
  if (!isCausal(config))
    root.refuse("delta_net", "is causal, so it does not go with bidirectional attention");
  std::vector<int64_t> isChosen = perLayer(section, "layers", config.layers.size(), 0, 1);
  for (size_t index = 0; index < config.layers.size(); ++index)
    if (isChosen.empty() || isChosen[index] == 1)
      config.layers[index].mixer = net;
}

/// The MLP itself, or a mixture of experts of its form.
FeedForward readExperts(const Section &section, const Mlp &mlp, Balancing &balancing) {
  Experts experts{.mlp = mlp, .count = section.integer("experts", 2, kMaxExperts).value_or(0)};
  if (experts.count == 0) {
    section.forbid({"experts_per_token", "balance_loss"}, "without `mlp.experts`");
    return mlp;
  }
  section.forbid({"bias"}, "with `mlp.experts`, since experts have no biases");
  experts.mlp.bias = false;
  experts.perToken =
      section.integer("experts_per_token", 1, std::min(experts.count, kMaxExpertsPerToken)).value_or(experts.perToken);
  // A single share scaled to one would leave the router without a gradient.
  experts.normalize = experts.perToken > 1;
  balancing.weight = section.real("balance_loss", kNotNegative).value_or(0.01);
  return experts;
}

void readFeedForwards(const Section &root, Config &config) {
  Section section =
      root.section("mlp", {"width", "activation", "bias", "experts", "experts_per_token", "balance_loss"});
  Mlp mlp{.width = section.integer("width", 1, kMaxExtent).value_or(4 * config.width),
          .bias = section.flag("bias").value_or(config.norm.bias)};
  using Form = std::pair<Activation, bool>;
  std::tie(mlp.activation, mlp.gated) = section
                                            .choice<Form>("activation", {{"gelu", {Activation::Gelu, false}},
                                                                         {"gelu_tanh", {Activation::GeluTanh, false}},
                                                                         {"relu", {Activation::Relu, false}},
                                                                         {"silu", {Activation::Silu, false}},
                                                                         {"swiglu", {Activation::Silu, true}},
                                                                         {"geglu", {Activation::Gelu, true}}})
                                            .value_or(Form{Activation::Gelu, false});
  FeedForward feedForward = readExperts(section, mlp, config.balancing);
  for (Layer &layer : config.layers)
    layer.feedForward = feedForward;
}

/// Returns the rotation, if the positions are rotary.
std::optional<Rotary> readPositions(const Section &root, Config &config) {
  enum class Positions { Learned, Rotary, None };
  Positions positions =
      root.choice<Positions>(
              "positions", {{"learned", Positions::Learned}, {"rotary", Positions::Rotary}, {"none", Positions::None}})
          .value_or(Positions::Learned);
  config.learnedPositions = positions == Positions::Learned;
  if (positions == Positions::Rotary)
    return Rotary{.base = root.real("rotary_base", {1, kLargest, true}).value_or(Rotary().base)};
  root.forbid({"rotary_base"}, "without `positions: rotary`");
  return std::nullopt;
}

void readArchitecture(const Section &root, Config &config) {
  config.layers.resize(required(root, "layers", kMaxLayers));
  config.width = required(root, "width", kMaxExtent);
  config.vocabulary = root.has("tokenizer") ? required(root, "vocabulary", kMaxExtent)
                                            : root.integer("vocabulary", 1, kMaxExtent).value_or(kByteVocabulary);
  Norm &norm = config.norm;
  norm.kind =
      root.choice<Norm::Kind>("norm", {{"layer", Norm::Kind::Layer}, {"rms", Norm::Kind::Rms}}).value_or(norm.kind);
  norm.epsilon = root.real("norm_epsilon", kPositive).value_or(norm.epsilon);
  norm.bias = root.flag("bias").value_or(true);
  config.tiedEmbeddings = root.flag("tie_embeddings").value_or(false);
  config.initializer = Initializer{.stddev = root.real("init_stddev", kPositive).value_or(0.02), .scalesByDepth = true};
  std::optional<Rotary> rotary = readPositions(root, config);
  if (root.has("attention") || !root.has("delta_net"))
    readMixers(root, rotary, config);
  readDeltaNets(root, config);
  if (!root.has("attention") && !std::ranges::all_of(config.layers, [](const Layer &layer) {
        return std::holds_alternative<GatedDeltaNet>(layer.mixer);
      }))
    root.refuse("attention", "is missing");
  readFeedForwards(root, config);
}

void readOptimizer(const Section &section, plan::TrainingDefaultsT &training) {
  enum class Name { AdamW, Adam, Sgd };
  Name name = section.choice<Name>("optimizer", {{"adamw", Name::AdamW}, {"adam", Name::Adam}, {"sgd", Name::Sgd}})
                  .value_or(Name::AdamW);
  training.optimizer = name == Name::Sgd ? plan::OptimizerKind::Sgd : plan::OptimizerKind::AdamW;
  auto read = [&](std::string_view key, Range range, double &value) {
    value = section.real(key, range).value_or(value);
  };
  if (name == Name::Sgd) {
    section.forbid({"beta1", "beta2", "epsilon"}, "with sgd");
    training.beta1 = section.real("momentum", kBelowOne).value_or(0);
  } else {
    section.forbid({"momentum"}, "without `optimizer: sgd`");
  }
  read("learning_rate", kNotNegative, training.learning_rate);
  read("min_learning_rate", {0, training.learning_rate}, training.min_learning_rate);
  read("beta1", kBelowOne, training.beta1);
  read("beta2", kBelowOne, training.beta2);
  read("epsilon", kPositive, training.epsilon);
  read("weight_decay", kNotNegative, training.weight_decay);
  read("clip_norm", kNotNegative, training.clip_norm);
  if (name == Name::Adam && training.weight_decay > 0)
    section.refuse("weight_decay", "is decoupled from the gradient, so it needs `optimizer: adamw`");

  using plan::Schedule;
  training.schedule = section
                          .choice<Schedule>("schedule", {{"constant", Schedule::Constant},
                                                         {"cosine", Schedule::Cosine},
                                                         {"linear", Schedule::Linear}})
                          .value_or(Schedule::Constant);
  if (training.schedule == Schedule::Constant)
    section.forbid({"min_learning_rate"}, "without a cosine or linear `schedule`");
}

void readTraining(const Section &root, const std::string &path, Spec &spec) {
  Section section = root.section(
      "training",
      {"batch",        "sequence",     "data",  "optimizer", "learning_rate", "min_learning_rate", "schedule",
       "warmup_steps", "beta1",        "beta2", "momentum",  "epsilon",       "weight_decay",      "clip_norm",
       "dropout",      "accumulation", "steps", "epochs",    "seed",          "validation_split",  "validate_every"});
  spec.batch = section.integer("batch", 1, kMaxExtent).value_or(kDefaultBatch);
  spec.sequence = section.integer("sequence", 1, kMaxExtent).value_or(spec.context.value_or(kDefaultSequence));
  if (spec.context && spec.sequence > *spec.context)
    section.refuse("sequence", joined("is ", spec.sequence, ", which is more than the `context`, ", *spec.context));

  plan::TrainingDefaultsT &training = spec.training;
  readOptimizer(section, training);
  training.data_file = pathAt(section, "data", path);
  training.warmup_steps = section.integer("warmup_steps", 0, kMaxCount).value_or(0);
  training.dropout = section.real("dropout", kBelowOne).value_or(0);
  training.accumulation = section.integer("accumulation", 1, kMaxExtent).value_or(1);
  training.steps = section.integer("steps", 1, kMaxCount).value_or(0);
  training.epochs = section.integer("epochs", 1, kMaxCount).value_or(0);
  if (section.has("steps") && section.has("epochs"))
    section.refuse("epochs", "and `training.steps` both say when to stop; keep one");
  training.seed = section.integer("seed", 0, kMaxCount).value_or(0);
  training.validation_split = section.real("validation_split", kBelowOne).value_or(0);
  training.validate_every = section.integer("validate_every", 1, kMaxCount).value_or(0);
}

} // namespace

Result<Spec> parseSpec(std::string_view text, const std::string &path) {
  HLX_ASSIGN(std::shared_ptr<const YamlNode> tree, parseYaml(text, path));
  if (tree->kind == YamlNode::Kind::Null)
    return Status::error(path, ": the spec is empty");
  Problems problems{path};
  Section root(tree.get(), "",
               {"layers", "width", "name", "vocabulary", "tokenizer", "context", "positions", "rotary_base", "norm",
                "norm_epsilon", "bias", "tie_embeddings", "init_stddev", "attention", "delta_net", "mlp", "training"},
               problems);
  Spec spec;
  spec.name = root.text("name").value_or(std::filesystem::path(path).stem().string());
  spec.context = root.integer("context", 1, kMaxExtent);
  spec.tokenizerFile = pathAt(root, "tokenizer", path);
  readArchitecture(root, spec.config);
  readTraining(root, path, spec);
  HLX_TRY(problems.first);
  return spec;
}

} // namespace hlx::spec
