#include "compiler/frontend/spec/Spec.h"

#include "compiler/frontend/spec/Section.h"
#include "compiler/ir/Limits.h"

#include <cmath>
#include <filesystem>

namespace hlx::spec {
namespace {

using namespace transformer;

constexpr int64_t kByteVocabulary = 260, kDefaultBatch = 8, kDefaultSequence = 256;
constexpr int64_t kMaxExperts = 1024, kMaxExpertsPerToken = 128;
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

void readHeads(const Section &section, Config &config) {
  size_t count = config.layers.size();
  std::vector<int64_t> heads = perLayer(section, "heads", count, 1, kMaxExtent);
  std::vector<int64_t> kvHeads = perLayer(section, "kv_heads", count, 1, kMaxExtent);
  std::vector<int64_t> headSizes = perLayer(section, "head_size", count, 1, kMaxHeadSize);
  std::vector<int64_t> windows = perLayer(section, "window", count, 0, kMaxExtent);
  if (heads.empty())
    return section.refuse("heads", "is missing");

  for (size_t index = 0; index < count; ++index) {
    Layer &layer = config.layers[index];
    layer.heads = heads[index];
    layer.kvHeads = kvHeads.empty() ? layer.heads : kvHeads[index];
    layer.headSize = headSizes.empty() ? config.width / layer.heads : headSizes[index];
    layer.window = windows.empty() ? 0 : windows[index];
    layer.scale = 1 / std::sqrt(double(layer.headSize));

    const char *sizeKey = headSizes.empty() ? "heads" : "head_size";
    if (headSizes.empty() && config.width % layer.heads != 0)
      section.refuse("heads", joined("is ", layer.heads, ", which does not divide the width, ", config.width));
    if (layer.heads % layer.kvHeads != 0)
      section.refuse("kv_heads", joined("is ", layer.kvHeads, ", which does not divide the ", layer.heads, " heads"));
    if (layer.headSize > kMaxHeadSize)
      section.refuse(sizeKey, joined("gives heads of size ", layer.headSize, ", and the limit is ", kMaxHeadSize));
    if (config.positions == Positions::Rotary && layer.headSize % 2 != 0)
      section.refuse(sizeKey,
                     joined("gives heads of size ", layer.headSize, ", but rotary positions need an even size"));
  }
}

void readAttention(const Section &root, Config &config) {
  Section section = root.section("attention", {"heads", "kind", "kv_heads", "head_size", "window", "qk_norm", "bias"});
  config.attention = section
                         .choice<AttentionKind>("kind", {{"causal", AttentionKind::Causal},
                                                         {"bidirectional", AttentionKind::Bidirectional},
                                                         {"value_output", AttentionKind::ValueOutput}})
                         .value_or(AttentionKind::Causal);
  config.qkvBias = config.outputBias = section.flag("bias").value_or(config.normBias);
  config.queryKeyNorm = section.flag("qk_norm").value_or(false);
  if (config.attention != AttentionKind::ValueOutput)
    return readHeads(section, config);
  section.forbid({"heads", "kv_heads", "head_size", "window", "qk_norm"}, "in value_output attention");
  if (config.positions == Positions::Rotary)
    root.refuse("positions", "cannot be rotary in value_output attention, which has no queries or keys");
}

void readExperts(const Section &section, Experts &experts) {
  experts.count = section.integer("experts", 2, kMaxExperts).value_or(0);
  if (experts.count == 0)
    return section.forbid({"experts_per_token", "balance_loss"}, "without `mlp.experts`");
  section.forbid({"bias"}, "with `mlp.experts`, since experts have no biases");
  experts.perToken =
      section.integer("experts_per_token", 1, std::min(experts.count, kMaxExpertsPerToken)).value_or(experts.perToken);
  // A single share scaled to one would leave the router without a gradient.
  experts.normalize = experts.perToken > 1;
  experts.balanceLoss = section.real("balance_loss", kNotNegative).value_or(experts.balanceLoss);
}

void readMlp(const Section &root, Config &config) {
  Section section =
      root.section("mlp", {"width", "activation", "bias", "experts", "experts_per_token", "balance_loss"});
  config.mlpWidth = section.integer("width", 1, kMaxExtent).value_or(4 * config.width);
  config.mlpBias = section.flag("bias").value_or(config.normBias);
  using Form = std::pair<Activation, bool>;
  std::tie(config.activation, config.gated) =
      section
          .choice<Form>("activation", {{"gelu", {Activation::Gelu, false}},
                                       {"gelu_tanh", {Activation::GeluTanh, false}},
                                       {"relu", {Activation::Relu, false}},
                                       {"silu", {Activation::Silu, false}},
                                       {"swiglu", {Activation::Silu, true}},
                                       {"geglu", {Activation::Gelu, true}}})
          .value_or(Form{Activation::Gelu, false});
  readExperts(section, config.experts);
}

void readArchitecture(const Section &root, Config &config) {
  config.layers.resize(required(root, "layers", kMaxLayers));
  config.width = required(root, "width", kMaxExtent);
  config.vocabulary = root.has("tokenizer") ? required(root, "vocabulary", kMaxExtent)
                                            : root.integer("vocabulary", 1, kMaxExtent).value_or(kByteVocabulary);
  config.norm = root.choice<Norm>("norm", {{"layer", Norm::Layer}, {"rms", Norm::Rms}}).value_or(Norm::Layer);
  config.normEpsilon = root.real("norm_epsilon", kPositive).value_or(config.normEpsilon);
  config.positions =
      root.choice<Positions>(
              "positions", {{"learned", Positions::Learned}, {"rotary", Positions::Rotary}, {"none", Positions::None}})
          .value_or(Positions::Learned);
  if (config.positions != Positions::Rotary)
    root.forbid({"rotary_base"}, "without `positions: rotary`");
  config.rotary.base = root.real("rotary_base", {1, kLargest, true}).value_or(config.rotary.base);
  config.normBias = root.flag("bias").value_or(true);
  config.tiedEmbeddings = root.flag("tie_embeddings").value_or(false);
  config.initStddev = root.real("init_stddev", kPositive).value_or(0.02);
  readAttention(root, config);
  readMlp(root, config);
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
                "norm_epsilon", "bias", "tie_embeddings", "init_stddev", "attention", "mlp", "training"},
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
