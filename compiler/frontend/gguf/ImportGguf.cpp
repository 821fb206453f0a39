#include "compiler/frontend/gguf/ImportGguf.h"

#include "compiler/frontend/gguf/Vocabulary.h"
#include "compiler/frontend/gguf/WeightLinks.h"
#include "compiler/models/BuildModel.h"
#include "runtime/support/Text.h"

#include <filesystem>

namespace hlx {
namespace {

/// Blocks after the layers, which predict several tokens at once for speculative decoding.
void dropPredictionHead(const gguf::Description &description, const gguf::Metadata &metadata, NamedTensors &tensors) {
  int64_t blocks = gguf::MetadataReader(metadata)
                       .integer(description.family->key("block_count"), 1, transformer::kMaxLayers)
                       .value_or(0);
  for (int64_t block = std::ssize(description.architecture.config.layers); block < blocks; ++block)
    std::erase_if(tensors,
                  [prefix = joined("blk.", block, '.')](const auto &entry) { return entry.first.starts_with(prefix); });
}

Status attachWeights(gguf::Description &description, const gguf::File &file, Model &model) {
  NamedTensors unused = file.tensors;
  std::map<std::string, gguf::WeightLink> links = gguf::linkWeights(description);
  int requantised = 0;
  for (BufferOp buffer : model.module->getOps<BufferOp>()) {
    if (buffer.getRole() != Role::Parameter)
      continue;
    std::string name = buffer.getUserName().str();
    const gguf::WeightLink &link = links.at(name);
    auto found = unused.extract(link.nameInFile);
    if (!found)
      return Status::error("it lacks the tensor ", inQuotes(link.nameInFile), ", which its keys imply");
    const HostTensor &tensor = found.mapped();
    Shape shape = link.shapeInFile(buffer.getTensorType().getShape().vec());
    if (shape != tensor.shape || !isFloatType(tensor.type))
      return Status::error(inQuotes(link.nameInFile), " is ", typeName(tensor.type), describeShape(tensor.shape),
                           ", but the keys imply real numbers of shape ", describeShape(shape));
    model.weights[name] = link.toModel(tensor);
    requantised += isBlockType(model.weights[name].type) && model.weights[name].type != tensor.type ? 1 : 0;
  }
  if (requantised > 0)
    description.warnings.push_back(
        joined(requantised, " matrices become q8_0, since their blocks span heads that llama.cpp reorders"));
  dropPredictionHead(description, file.metadata, unused);
  for (const char *name : {gguf::kDivisors, gguf::kShortDivisors, gguf::kLongDivisors})
    if (unused.erase(name) > 0)
      model.notes.push_back({name, TensorNote::Constant, "divides the rotary frequencies"});
  if (!unused.empty())
    return Status::error("it holds the tensor ", inQuotes(unused.begin()->first), ", for which ",
                         description.family->name, " has no place");
  return {};
}

Result<Model> build(MLIRContext &context, const gguf::File &file, const std::string &path, const ImportOptions &options,
                    const GenerationOptions &generation) {
  HLX_ASSIGN(gguf::Description description, gguf::readDescription(file));
  HLX_ASSIGN(gguf::Vocabulary vocabulary, gguf::readVocabulary(file.metadata));
  HLX_ASSIGN(Model model, transformer::buildPretrained(context, description.architecture, options, generation));
  HLX_TRY(attachWeights(description, file, model));

  model.name = gguf::MetadataReader(file.metadata).text("general.name").value_or(std::filesystem::path(path).stem());
  model.tokenizer = SharedBytes::copyOf(vocabulary.json.data(), vocabulary.json.size());
  model.tokenizerConfig = std::move(vocabulary.config);
  model.beginToken = vocabulary.beginToken;
  model.endTokens = std::move(vocabulary.endTokens);
  if (vocabulary.json.empty())
    description.warnings.emplace_back("it has no tokenizer; unless --tokenizer gives one, text is read as bytes");
  for (const std::string &warning : description.warnings)
    mlir::emitWarning(mlir::UnknownLoc::get(&context)) << printable(path) << ": " << warning;
  return model;
}

Result<Model> load(MLIRContext &context, const std::string &path, const ImportOptions &options,
                   const GenerationOptions &generation) {
  HLX_ASSIGN(gguf::File file, gguf::readFile(path));
  Result<Model> model = build(context, file, path, options, generation);
  if (!model.ok())
    return Status::error(printable(path), ": ", model.status().message());
  return model;
}

} // namespace

FailureOr<Model> importGguf(MLIRContext &context, const std::string &path, const ImportOptions &options,
                            const GenerationOptions &generation) {
  return transformer::diagnose(context, load(context, path, options, generation));
}

} // namespace hlx
