#include "compiler/frontend/gguf/ExportGguf.h"

#include "compiler/frontend/gguf/Vocabulary.h"
#include "compiler/frontend/gguf/WeightLinks.h"
#include "compiler/ir/StackIndex.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/support/Text.h"

namespace hlx::gguf {
namespace {

/// The version of the block layouts.
constexpr uint32_t kQuantizationVersion = 2;

/// `general.file_type`, which only labels a file. The K types take the numbers of llama.cpp's "small" mixes.
constexpr std::pair<ElementType, uint32_t> kFileTypes[] = {
    {ElementType::F32, 0},   {ElementType::F16, 1},   {ElementType::Q4_0, 2},  {ElementType::Q8_0, 7},
    {ElementType::Q4_K, 14}, {ElementType::Q5_K, 16}, {ElementType::Q6_K, 18}, {ElementType::BF16, 32}};

bool isCoarserThan(ElementType type, ElementType other) {
  constexpr int64_t kWholeBlocks = 256;
  return storedBytes(type, kWholeBlocks) < storedBytes(other, kWholeBlocks);
}

/// The names of a stack's slices, or else just the weight's.
std::vector<std::string> partsOf(const std::string &name, const WeightLink &link) {
  if (link.experts == 0)
    return {name};
  auto [before, after] = StringRef(name).split(kStackIndex);
  std::vector<std::string> names(link.experts);
  for (size_t index = 0; index < names.size(); ++index)
    names[index] = joined(before.str(), index, after.str());
  return names;
}

/// The slices are converted one by one, which for the experts of a large model saves gigabytes.
Result<HostTensor> fetchStack(const std::vector<LazyTensor> &slices, ElementType type, const Shape &shape) {
  std::vector<std::byte> bytes;
  bytes.reserve(storedBytes(type, elementCount(shape)));
  for (const LazyTensor &lazy : slices) {
    HLX_ASSIGN(HostTensor slice, lazy.fetch());
    HLX_ASSIGN(HostTensor converted, slice.convertedTo(type));
    llvm::append_range(bytes, converted.data.bytes);
  }
  return HostTensor{type, shape, SharedBytes::adopt(std::move(bytes))};
}

class MergedExport {
public:
  MergedExport(ExportBase &base, const NamedTensors &original, const TrainedWeights &trained,
               const WeightEncoding *encoding)
      : base(base), original(original), trained(trained), encoding(encoding) {}

  Status write(LazyWeights weights, const std::string &path) {
    for (const auto &[name, link] : linkWeights(base.description)) {
      std::vector<LazyTensor> parts;
      for (const std::string &partName : partsOf(name, link))
        if (auto part = weights.extract(partName))
          parts.push_back(std::move(part.mapped()));
      if (!parts.empty())
        addWeight(name, link, parts);
    }
    if (!weights.empty())
      return Status::error("llama.cpp has no place for ", inQuotes(weights.begin()->first));
    // What is left are the rotary divisors, and any head that predicts several tokens.
    for (const auto &[name, tensor] : base.file.tensors)
      tensors.push_back(lazily(name, tensor));

    Metadata &metadata = base.file.metadata;
    metadata["general.quantization_version"] = Value::of(kQuantizationVersion);
    if (changesTypes || !metadata.contains("general.file_type"))
      labelByCommonestType();
    addWarnings();
    return writeFile(path, metadata, tensors);
  }

private:
  bool isTrained(const std::string &name) const {
    return trained.weights.contains(name) || trained.adapters.contains(name + step::kLoraDownSuffix);
  }

  /// The model may hold a stack whole or in slices. What it draws at random is f32.
  ElementType originalType(const std::string &name, const std::string &firstPart) const {
    auto found = original.find(original.contains(name) ? name : firstPart);
    return found == original.end() ? ElementType::F32 : found->second.type;
  }

  ElementType askedType(const WeightLink &link, const Shape &shape) {
    // An error in the head goes straight into the logits, so as in llama.cpp's own files it keeps six bits.
    bool isTied = base.description.architecture.config.tiedEmbeddings;
    bool isHead = link.nameInFile == (isTied ? "token_embd.weight" : "output.weight");
    bool isRaised = isHead && isCoarserThan(encoding->storedType, ElementType::Q6_K);
    const WeightEncoding &wanted = isRaised ? *plainEncoding(ElementType::Q6_K) : *encoding;
    const WeightEncoding &fitting = wanted.fitting(shape);
    if (&fitting != &wanted)
      ++fallbacks[fitting.name];
    return fitting.storedType;
  }

  static ElementType defaultType(ElementType stored, bool isChanged) {
    if (isBlockType(stored))
      return isChanged ? ElementType::Q8_0 : stored;
    if (stored == ElementType::F32 || stored == ElementType::F64)
      return ElementType::F32;
    return stored == ElementType::BF16 && !isChanged ? stored : ElementType::F16;
  }

  void addWeight(const std::string &name, const WeightLink &link, const std::vector<LazyTensor> &parts) {
    Shape shape = link.shapeInFile(parts.front().shape);
    if (link.experts > 0)
      shape.insert(shape.begin(), link.experts);
    bool changed = link.factor != 1 || isTrained(name) ||
                   llvm::any_of(parts, [&](const LazyTensor &part) { return isTrained(part.name); });
    auto inFile = base.file.tensors.extract(link.nameInFile);
    ElementType stored = inFile ? inFile.mapped().type : originalType(name, parts.front().name);
    ElementType type = link.staysWide ? ElementType::F32
                       : encoding     ? askedType(link, shape)
                                      : defaultType(stored, changed);
    changesTypes |= type != stored;
    valuesOfType[type] += elementCount(shape);
    if (changed && isBlockType(stored)) {
      widened += !encoding && type != stored && !link.staysWide ? 1 : 0;
      losesChanges |= !trained.adapters.empty() && isCoarserThan(type, ElementType::Q8_0);
    }

    auto fetch = [=]() -> Result<HostTensor> {
      HLX_ASSIGN(HostTensor values, link.experts > 0 ? fetchStack(parts, type, shape) : parts.front().fetch());
      return link.toFile(values);
    };
    tensors.push_back({link.nameInFile, type, shape, fetch});
    if (inFile && !changed)
      tensors.back().fetch = lazily(link.nameInFile, inFile.mapped()).fetch;
  }

  void labelByCommonestType() {
    ElementType commonest = std::ranges::max_element(valuesOfType, {}, [](auto entry) { return entry.second; })->first;
    // Where most matrices fell back, the file still goes by the type that was asked for.
    for (auto [type, number] : kFileTypes)
      if (type == (encoding ? encoding->storedType : commonest))
        base.file.metadata["general.file_type"] = Value::of(number);
  }

  void addWarnings() {
    std::vector<std::string> &warnings = base.description.warnings;
    for (auto [name, count] : fallbacks)
      warnings.push_back(
          joined(count, " matrices are ", name, ", since their rows are not whole blocks of ", encoding->name));
    if (widened > 0)
      warnings.push_back(joined(
          widened, " trained matrices are q8_0, which holds a small change; --weight-type chooses another type"));
    if (losesChanges)
      warnings.push_back(joined("merging into quantised weights in ", encoding->name,
                                " rounds much of a small change away; "
                                "q8_0 and --export-format gguf-lora keep it"));
  }

  ExportBase &base;
  const NamedTensors &original;
  const TrainedWeights &trained;
  const WeightEncoding *encoding;

  std::vector<LazyTensor> tensors;
  std::map<ElementType, int64_t> valuesOfType;
  std::map<std::string_view, int> fallbacks;
  int widened = 0;
  bool changesTypes = false, losesChanges = false;
};

} // namespace

Result<ExportBase> ExportBase::ofFile(const std::string &path) {
  ExportBase base;
  HLX_ASSIGN(base.file, readFile(path));
  HLX_ASSIGN(base.description, readDescription(base.file));
  // The import has given these.
  base.description.warnings.clear();
  return base;
}

Result<ExportBase> ExportBase::ofArchitecture(std::string_view modelType,
                                              const transformer::Architecture &architecture) {
  ExportBase base;
  HLX_ASSIGN(base.description, writeDescription(modelType, architecture, base.file));
  return base;
}

Status ExportBase::takeTokenizer(const Model &model) {
  return writeVocabulary(
      {std::string(model.tokenizer.text()), model.tokenizerConfig, model.beginToken, model.endTokens},
      description.architecture.config.vocabulary, file.metadata, description.warnings);
}

Status exportMerged(ExportBase &base, const LazyWeights &weights, const NamedTensors &original,
                    const TrainedWeights &trained, const WeightEncoding *encoding, const std::string &path) {
  if (encoding && encoding->hasChannelScales)
    return Status::error("GGUF has no ", encoding->name, "; q8_0 is as small");
  return MergedExport(base, original, trained, encoding).write(weights, path);
}

Status exportAdapters(const ExportBase &base, const TrainedWeights &trained, const WeightEncoding *encoding,
                      const std::string &path) {
  if (encoding && (encoding->hasChannelScales || isBlockType(encoding->storedType)))
    return Status::error("adapters are written in f32, bf16 or f16, not in ", encoding->name);
  if (trained.adapters.empty())
    return Status::error("--weights holds no LoRA adapters to write as gguf-lora");
  if (!trained.weights.empty())
    return Status::error("--weights holds the whole weight ", inQuotes(trained.weights.begin()->first),
                         ", which gguf-lora cannot; export the merged model");

  std::vector<LazyTensor> tensors;
  for (const auto &[name, link] : linkWeights(base.description)) {
    auto down = trained.adapters.find(name + step::kLoraDownSuffix);
    if (down == trained.adapters.end())
      continue;
    // They are [rank, inputs] and [outputs, rank] however the weight lies, and are reordered as its columns and rows
    // are.
    const Regrouping &order = link.regrouping;
    WeightLink upLink{.regrouping = order.movesColumns ? Regrouping() : order, .factor = link.factor};
    tensors.push_back(
        lazily(link.nameInFile + ".lora_a", order.movesColumns ? order.applyTo(down->second) : down->second));
    tensors.push_back(
        lazily(link.nameInFile + ".lora_b", upLink.toFile(trained.adapters.at(name + step::kLoraUpSuffix))));
  }
  // Besides the pairs there is their alpha.
  if (tensors.size() + 1 != trained.adapters.size())
    return Status::error("some of the adapters have no place in gguf-lora; export the merged model");
  for (LazyTensor &tensor : tensors)
    tensor.type = encoding ? encoding->storedType : ElementType::F32;

  return writeFile(path,
                   {{"general.architecture", Value::ofText(base.description.family->name)},
                    {"general.type", Value::ofText("adapter")},
                    {"adapter.type", Value::ofText("lora")},
                    {"adapter.lora.alpha", Value::of(float(trained.adapters.at(step::kLoraAlpha).at(0)))}},
                   tensors);
}

} // namespace hlx::gguf
