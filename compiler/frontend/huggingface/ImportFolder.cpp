#include "compiler/frontend/huggingface/ImportFolder.h"

#include "compiler/frontend/common/AttachTokenizer.h"
#include "compiler/frontend/huggingface/Folder.h"
#include "compiler/models/BuildModel.h"
#include "runtime/support/Text.h"

namespace hlx {
namespace {

using huggingface::Folder;

/// Sizes that fit a consumer card. A cache for a model's full context can take more memory than its weights.
constexpr int64_t kDefaultBatch = 4, kDefaultSequence = 256, kDefaultContext = 4096;
/// The rate that `transformers` fine-tunes with.
constexpr double kDefaultLearningRate = 5e-5;

Status attachWeights(const Folder &folder, Model &model) {
  std::string where = folder.path.string();
  for (BufferOp buffer : model.module->getOps<BufferOp>()) {
    if (buffer.getRole() != Role::Parameter)
      continue;
    auto found = folder.tensors.find(buffer.getUserName().str());
    if (found == folder.tensors.end())
      return Status::error(where, ": the weights lack ", inQuotes(buffer.getUserName()), ", which config.json implies");
    const auto &[name, tensor] = *found;
    if (ArrayRef<int64_t> shape = buffer.getTensorType().getShape(); shape != ArrayRef(tensor.shape))
      return Status::error(where, ": ", inQuotes(name), " has shape ", describeShape(tensor.shape),
                           ", but config.json implies ", describeShape(shape));
    if (!isFloatType(tensor.type) || tensor.type == ElementType::F8_E4M3)
      return Status::error(where, ": ", inQuotes(name), " is ", typeName(tensor.type), "; expected F32, F16 or BF16");
    model.weights.insert(*found);
  }
  for (const auto &[name, tensor] : folder.tensors)
    if (!model.weights.contains(name))
      return Status::error(where, ": the weights hold ", inQuotes(name), ", for which config.json has no place");
  for (const std::string &name : folder.derivedTensors)
    model.notes.push_back({name, TensorNote::Constant, "follows from config.json"});
  return {};
}

/// The folder's own name, or the repository's for a snapshot in Hugging Face's cache.
std::string nameOf(const std::filesystem::path &path) {
  std::error_code ignored;
  std::filesystem::path whole = std::filesystem::canonical(path, ignored);
  if (whole.parent_path().filename() != "snapshots")
    return whole.filename().string();
  std::string repository = whole.parent_path().parent_path().filename().string();
  size_t separator = repository.rfind("--");
  return separator == std::string::npos ? repository : repository.substr(separator + 2);
}

Result<Model> load(MLIRContext &context, const std::string &path, const ImportOptions &options,
                   const GenerationOptions &generation) {
  HLX_ASSIGN(Folder folder, Folder::open(path));
  const huggingface::Architecture &architecture = folder.architecture;
  transformer::Extents defaults{kDefaultBatch, std::min(kDefaultSequence, architecture.maxPositions),
                                std::min(kDefaultContext, architecture.maxPositions)};
  Result<Model> model = transformer::buildModel(context, architecture.config, defaults, options, generation);
  if (!model.ok())
    return Status::error(path, ": ", model.status().message());
  model->name = nameOf(folder.path);
  model->training.learning_rate = kDefaultLearningRate;
  model->training.clip_norm = 1;
  model->training.dropout = architecture.dropoutRate;
  HLX_TRY(attachWeights(folder, *model));
  HLX_TRY(attachTokenizer(*model, path));
  return model;
}

} // namespace

FailureOr<Model> importHuggingFace(MLIRContext &context, const std::string &path, const ImportOptions &options,
                                   const GenerationOptions &generation) {
  return transformer::diagnose(context, load(context, path, options, generation));
}

} // namespace hlx
