#include "compiler/frontend/onnx/Weights.h"

#include "compiler/frontend/onnx/Uses.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"

#include <cstring>
#include <set>

namespace hlx::importer {
namespace {

using llvm::StringRef;

/// An input that configures its operator and has no gradient worth following.
bool isSetting(const Use &use) {
  static const std::map<std::string, size_t> kFirstSetting = {{"BatchNormalization", 3},
                                                              {"Clip", 1},
                                                              {"Dropout", 1},
                                                              {"NegativeLogLikelihoodLoss", 2},
                                                              {"OneHot", 0},
                                                              {"Pad", 1},
                                                              {"Range", 0},
                                                              {"Resize", 1},
                                                              {"RotaryEmbedding", 1},
                                                              {"SoftmaxCrossEntropyLoss", 2},
                                                              {"Upsample", 1}};
  auto found = kFirstSetting.find(use.node->op);
  return found != kFirstSetting.end() && use.input >= found->second;
}

/// The mean or the variance that a batch norm in training mode tracks.
bool isRunningStatistic(const Use &use) {
  const Node &node = *use.node;
  auto mode = node.attributes.find("training_mode");
  const int64_t *trains = mode == node.attributes.end() ? nullptr : std::get_if<int64_t>(&mode->second);
  return node.op == "BatchNormalization" && use.input >= 3 && (trains ? *trains != 0 : node.outputs.size() > 1);
}

/// Whether the bytes repeat after `period` of them.
bool hasPeriod(const HostTensor &tensor, size_t period) {
  std::span<const std::byte> bytes = tensor.data.bytes;
  return bytes.size() <= period || std::memcmp(bytes.data(), bytes.data() + period, bytes.size() - period) == 0;
}

bool isUniform(const HostTensor &tensor) { return hasPeriod(tensor, elementBytes(tensor.type)); }

bool allElements(const HostTensor &tensor, llvm::function_ref<bool(int64_t index, double value)> holds) {
  for (int64_t index = 0, size = tensor.size(); index < size; ++index)
    if (!holds(index, tensor.at(index)))
      return false;
  return true;
}

/// Zeros and huge negative numbers, or a triangle of ones.
bool isMask(const HostTensor &tensor) {
  if (isUniform(tensor))
    return tensor.size() > 0 && tensor.at(0) <= -1e4;
  if (allElements(tensor, [](int64_t, double value) { return value == 0 || value <= -1e4; }))
    return true;
  if (tensor.shape.size() < 2)
    return false;
  int64_t columns = tensor.shape.back(), rows = tensor.shape[tensor.shape.size() - 2];
  double below = tensor.at(0);
  return rows > 1 && columns > 1 && (below == 0 || below == 1) && allElements(tensor, [&](int64_t index, double value) {
           return value == (index % columns <= index / columns % rows ? below : 1 - below);
         });
}

int64_t countLongAxes(const HostTensor &tensor) {
  return llvm::count_if(tensor.shape, [](int64_t size) { return size > 1; });
}

/// The quoted strings of a Python list.
std::vector<StringRef> quotedStrings(StringRef text) {
  std::vector<StringRef> strings;
  bool isInside = false;
  for (StringRef piece : llvm::split(text, '\''))
    if (std::exchange(isInside, !isInside))
      strings.push_back(piece);
  return strings;
}

/// TorchScript names what it computed from parameters after its consumer, or by a number.
bool isFoldedName(StringRef name) { return name.contains("onnx::") || llvm::all_of(name, llvm::isDigit); }

bool sameElements(const HostTensor &lhs, const HostTensor &rhs) {
  return lhs.shape == rhs.shape && lhs.data.text() == rhs.data.text();
}

class Classifier {
public:
  explicit Classifier(OnnxModel &model) : model(model), uses(model.graph) {
    for (const auto &[placeholder, tensor] : model.storedTensors)
      (tensor.isParameter ? parameters : buffers).insert(tensor.name);
    for (const Node &node : model.graph.nodes)
      for (const std::string &tensor : node.torch.tensors)
        if (auto stored = model.storedTensors.find(tensor); stored != model.storedTensors.end())
          namedInCalls.insert(stored->second.name);
  }

  Weights run() {
    for (const Initializer &initializer : model.graph.initializers)
      recordsFolding |= !initializer.foldedFrom.empty();
    for (const Initializer &initializer : model.graph.initializers)
      add({initializer.name, initializer.tensor}, initializer.foldedFrom);
    if (model.hasSignature)
      splitByRecords();
    else if (model.fromPyTorch)
      splitMerged();
    tie();
    findRepeated();
    findFoldedBiases();
    findLost();
    return std::move(weights);
  }

private:
  void add(Weight weight, StringRef foldedFrom) {
    std::vector<StringRef> sources = quotedStrings(foldedFrom);
    llvm::erase_if(sources, [&](StringRef source) { return !parameters.contains(source); });
    weight.origin = sources.size() == 1 ? sources[0].str() : originFromScope(weight.name);
    weight.wasFolded = !model.hasSignature ? model.fromPyTorch && isFoldedName(weight.name)
                                           : !sources.empty() && !parameters.contains(weight.name);
    std::tie(weight.kind, weight.reason) = classify(weight, sources);
    traced.insert(weight.name);
    traced.insert(sources.begin(), sources.end());
    indices[weight.name] = weights.all.size();
    weights.all.push_back(std::move(weight));
  }

  std::pair<Weight::Kind, std::string> classify(const Weight &weight, llvm::ArrayRef<StringRef> sources) const {
    const HostTensor &tensor = weight.tensor;
    if (!isFloatType(tensor.type) || tensor.size() == 0)
      return {Weight::Constant, "holds no floats"};
    if (parameters.contains(weight.name))
      return {Weight::Parameter, "the exporter lists it as a parameter"};
    if (uses.find(weight.name, {"Cast"}, isRunningStatistic))
      return {Weight::Parameter, "it tracks a batch norm's statistics, without a gradient"};
    if (buffers.contains(weight.name))
      return {Weight::Constant, "the exporter lists it as a buffer"};
    if (isMask(tensor))
      return {Weight::Constant, "its values are those of a mask"};
    if (!sources.empty())
      return {Weight::Parameter, "the exporter computed it from " + inQuotes(llvm::join(sources, "', '"))};
    // The first dynamo exporters did not record what they folded, but they folded little besides transposes.
    if (model.hasSignature && (recordsFolding || countLongAxes(tensor) < 2))
      return {Weight::Constant, "the exporter traces it to no parameter"};
    if (const Use *use = uses.find(weight.name, {"Identity", "Cast"}, isSetting); use && !isNamedBound(weight, *use))
      return {Weight::Constant, "it is a setting or a statistic of " + printable(use->node->op)};
    if (isLiteral(weight))
      return {Weight::Constant, "it is a single number without a parameter's name"};
    if (isRotaryFrequencies(weight))
      return {Weight::Constant, "it holds the frequencies of a position encoding"};
    return {Weight::Parameter, weight.wasMerged ? "the exporter merged it with an equal tensor, and it is split again"
                                                : "it holds floats, and the file does not list its parameters"};
  }

  /// TorchScript writes a number that bounds a clamp as a Constant node, and only a parameter or buffer under a name.
  bool isNamedBound(const Weight &weight, const Use &use) const {
    return use.node->op == "Clip" && model.fromPyTorch && !isFoldedName(weight.name);
  }

  bool isLiteral(const Weight &weight) const {
    StringRef name = weight.name;
    if (weight.tensor.size() != 1)
      return false;
    return name.contains("Constant") || (weight.tensor.shape.empty() && (!model.fromPyTorch || isFoldedName(name)));
  }

  /// A falling series of positive numbers whose multiples go into a cosine.
  bool isRotaryFrequencies(const Weight &weight) const {
    const HostTensor &tensor = weight.tensor;
    auto falls = [&](int64_t index, double value) { return value > 0 && (index == 0 || value < tensor.at(index - 1)); };
    return countLongAxes(tensor) == 1 && allElements(tensor, falls) &&
           uses.find(
               weight.name,
               {"Cast", "Concat", "Einsum", "Expand", "Identity", "MatMul", "Mul", "Reshape", "Transpose", "Unsqueeze"},
               [](const Use &use) { return use.node->op == "Cos"; });
  }

  /// TorchScript names a node by its modules, as in `/blocks.0/mlp/mlp.2/MatMul`.
  std::string originFromScope(const std::string &name) const {
    const Use *product = uses.find(name, {}, [](const Use &use) { return use.node->op == "MatMul" && use.input == 1; });
    if (!isFoldedName(name) || !product || !product->node->name.starts_with('/'))
      return name;
    auto scopes = llvm::to_vector(llvm::split(StringRef(product->node->name).drop_front(), '/'));
    scopes.back() = "weight";
    for (size_t i = scopes.size() - 1; i > 0; --i)
      if (scopes[i].starts_with(scopes[i - 1].str() + "."))
        scopes.erase(&scopes[i - 1]);
    return llvm::join(scopes, ".");
  }

  /// Each further call of a module gets its scope with a number, as in `ffn_1`.
  static std::string withoutCallNumbers(StringRef origin) {
    auto strip = [](StringRef scope) {
      StringRef stem = scope.rtrim("0123456789");
      return stem.size() < scope.size() && stem.consume_back("_") ? stem : scope;
    };
    return llvm::join(llvm::map_range(llvm::split(origin, '.'), strip), ".");
  }

  /// TorchScript keeps one of several equal tensors, and makes the others Identity nodes.
  void splitMerged() {
    for (const Node &node : model.graph.nodes) {
      if (node.op != "Identity" || node.inputs.size() != 1 || node.outputs.size() != 1)
        continue;
      const std::string &alias = node.outputs[0];
      auto found = indices.find(node.inputs[0]);
      if (found == indices.end() || indices.contains(alias) || alias.starts_with('/') || uses.of(alias).empty())
        continue;
      const Weight &kept = weights.all[found->second];
      if (kept.kind != Weight::Parameter && !uses.find(alias, {}, isRunningStatistic))
        continue;
      // A module that runs twice gives two equal transposes of one weight, which must stay one.
      if (std::string origin = originFromScope(alias);
          isFoldedName(alias) && origin != alias && withoutCallNumbers(origin) == withoutCallNumbers(kept.origin))
        continue;
      add({.name = alias, .tensor = kept.tensor, .wasMerged = true}, "");
    }
  }

  /// The dynamo exporter keeps one of several small equal tensors too, but each call still names its own. A tensor that
  /// modules really share has one name in all calls.
  void splitByRecords() {
    const llvm::StringSet<> inFile = traced;
    std::map<std::pair<std::string, std::string>, std::string> copies;
    for (Node &node : model.graph.nodes)
      for (auto [index, input, argument] : llvm::enumerate(node.inputs, node.torchInputs)) {
        auto found = indices.find(input);
        if (found == indices.end() || uses.of(input).size() < 2 || node.outputs.empty())
          continue;
        const Weight &kept = weights.all[found->second];
        auto stored = model.storedTensors.find(argument);
        bool isLost = stored != model.storedTensors.end() && !inFile.contains(stored->second.name);
        bool isNumber = argument == kLiteralArgument && kept.tensor.size() == 1 && parameters.contains(input);
        if (!(isLost || isNumber) || !isFloatType(kept.tensor.type))
          continue;
        std::string &copy = copies[{input, argument}];
        if (copy.empty())
          copy = addCopy(kept, isLost ? stored->second.name : "literal", {&node, index});
        weights.all[indices[copy]].readers.emplace_back(node.outputs[0], index);
        input = copy;
      }
  }

  /// Returns the copy's name.
  std::string addCopy(const Weight &kept, const std::string &source, Use use) {
    Weight copy{.name = kept.wasFolded ? source + ".folded" : source, .tensor = kept.tensor, .wasMerged = true};
    while (indices.contains(copy.name) || !uses.of(copy.name).empty())
      copy.name += "_";
    add(copy, "'" + source + "'");
    Weight &added = weights.all.back();
    if (isRunningStatistic(use) || parameters.contains(source)) {
      added.kind = Weight::Parameter;
      added.reason = "the exporter merged it with an equal tensor, and it is split again";
    } else {
      added.kind = Weight::Constant;
    }
    return added.name;
  }

  bool isEmbedding(const Weight &weight) const {
    return uses.find(weight.name, {"Identity", "Cast"},
                     [](const Use &use) { return use.node->op == "Gather" && use.input == 0; });
  }

  /// Copied layers start out equal too, so equal values alone are not enough.
  bool tryTie(size_t parameter, Weight &copy) {
    const Weight &kept = weights.all[parameter];
    if (kept.origin != copy.origin && namedInCalls.contains(kept.origin) && namedInCalls.contains(copy.origin))
      return false;
    bool related = kept.origin == copy.origin || isEmbedding(kept) || isEmbedding(copy);
    bool isCopy = related && sameElements(kept.tensor, copy.tensor);
    if (!isCopy) {
      bool couldBeTranspose = related || isFoldedName(kept.name) != isFoldedName(copy.name);
      if (!couldBeTranspose || kept.tensor.shape.size() != 2 || kept.tensor.shape[0] != copy.tensor.shape.back() ||
          !sameElements(transposed(kept.tensor), copy.tensor))
        return false;
    }
    copy.kind = Weight::Tied;
    copy.parameter = parameter;
    copy.isTransposed = !isCopy;
    copy.reason = (isCopy ? "it equals " : "it is the transpose of ") + inQuotes(kept.name);
    return true;
  }

  void tie() {
    // A transpose keeps the size and the first and last elements.
    std::map<std::tuple<ElementType, int64_t, std::string_view, std::string_view>, std::vector<size_t>> similar;
    for (auto [index, weight] : llvm::enumerate(weights.all)) {
      if (weight.kind != Weight::Parameter || isUniform(weight.tensor))
        continue;
      std::string_view bytes = weight.tensor.data.text();
      size_t width = elementBytes(weight.tensor.type);
      similar[{weight.tensor.type, weight.tensor.size(), bytes.substr(0, width), bytes.substr(bytes.size() - width)}]
          .push_back(index);
    }
    for (auto &[key, group] : similar) {
      // The tensor that stays is an embedding table if there is one, or else one that kept its name.
      auto rank = [&](size_t index) {
        const Weight &weight = weights.all[index];
        return std::pair(!isEmbedding(weight), weight.origin != weight.name || isFoldedName(weight.name));
      };
      llvm::stable_sort(group, [&](size_t lhs, size_t rhs) { return rank(lhs) < rank(rhs); });
      std::vector<size_t> kept;
      for (size_t index : group)
        if (llvm::none_of(kept, [&](size_t parameter) { return tryTie(parameter, weights.all[index]); }))
          kept.push_back(index);
    }
  }

  bool feedsOnly(const Weight &weight, llvm::ArrayRef<StringRef> ops) const {
    llvm::ArrayRef<Use> all = uses.of(weight.name);
    return !all.empty() && llvm::all_of(all, [&](const Use &use) { return llvm::is_contained(ops, use.node->op); });
  }

  /// With a fixed batch, exporters fold a class token or the rows of a position table into a copy for each example.
  /// Experts may start out equal too, but they are multiplied; and zeros say nothing, unless they are joined to a
  /// batch.
  void findRepeated() {
    for (Weight &weight : weights.all) {
      const HostTensor &tensor = weight.tensor;
      if (weight.kind != Weight::Parameter || !weight.wasFolded || tensor.shape.size() < 3 || tensor.shape[0] == 1)
        continue;
      weight.isRepeated = hasPeriod(tensor, tensor.data.bytes.size() / tensor.shape[0]) &&
                          (isUniform(tensor) ? feedsOnly(weight, {"Concat"}) : feedsOnly(weight, {"Add", "Concat"}));
      if (weight.isRepeated)
        weight.reason += ", once for each example; the copies train as one";
    }
  }

  void findFoldedBiases() {
    for (const Weight &weight : weights.all) {
      const Shape &shape = weight.tensor.shape;
      if (weight.kind == Weight::Parameter && weight.wasFolded && shape.size() >= 4 && shape.back() > 1 &&
          shape.back() == shape[shape.size() - 2] && feedsOnly(weight, {"Add"}))
        weights.foldedBiases.push_back(weight.name);
    }
  }

  /// The signature lists a shared table under each of its names, though the graph has only one of them.
  void findLost() {
    bool sharesTable = llvm::any_of(weights.all, [&](const Weight &weight) {
      return weight.kind == Weight::Tied || (isEmbedding(weight) && uses.of(weight.name).size() > 1);
    });
    auto isTableName = [](StringRef name) {
      StringRef module = name.rsplit('.').first;
      return module.ends_with("head") || module.ends_with("decoder") || module.ends_with("predictions") ||
             (name.ends_with(".weight") && !module.contains_insensitive("norm") &&
              llvm::any_of(std::array{"embed", "wte", "shared", "proj_out", "projector"},
                           [&](StringRef word) { return module.contains(word); }));
    };
    for (StringRef name : parameters)
      if (!traced.contains(name) && !(sharesTable && isTableName(name)))
        weights.lost.push_back(name.str());
  }

  OnnxModel &model;
  Uses uses;
  std::set<StringRef> parameters, buffers;
  /// The names of the weights and of the parameters that they came from.
  llvm::StringSet<> traced;
  /// The stored tensors that recorded calls take. Two of these are never one.
  llvm::StringSet<> namedInCalls;
  llvm::StringMap<size_t> indices;
  bool recordsFolding = false;
  Weights weights;
};

} // namespace

HostTensor Weight::trainedPart() const {
  HostTensor part = tensor;
  if (isRepeated) {
    part.shape[0] = 1;
    part.data = tensor.data.slice(0, tensor.data.bytes.size() / tensor.shape[0]);
  }
  return part;
}

HostTensor transposed(const HostTensor &matrix) {
  constexpr int64_t kTile = 32;
  int64_t rows = matrix.shape[0], columns = matrix.shape[1];
  size_t width = elementBytes(matrix.type);
  std::vector<std::byte> bytes(matrix.data.bytes.size());
  for (int64_t firstRow = 0; firstRow < rows; firstRow += kTile)
    for (int64_t column = 0; column < columns; ++column)
      for (int64_t row = firstRow; row < std::min(rows, firstRow + kTile); ++row)
        std::memcpy(&bytes[(column * rows + row) * width], &matrix.data.bytes[(row * columns + column) * width], width);
  return {matrix.type, {columns, rows}, SharedBytes::adopt(std::move(bytes))};
}

Weights classifyWeights(OnnxModel &model) {
  Weights weights = Classifier(model).run();
  llvm::StringSet<> split;
  for (const Weight &weight : weights.all)
    if (weight.wasMerged)
      split.insert(weight.name);
  std::erase_if(model.graph.nodes, [&](const Node &node) {
    return node.op == "Identity" && node.outputs.size() == 1 && split.contains(node.outputs[0]);
  });
  return weights;
}

} // namespace hlx::importer
