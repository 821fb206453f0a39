#include "compiler/frontend/huggingface/ImportFolder.h"

#include "compiler/frontend/common/AttachTokenizer.h"
#include "compiler/frontend/huggingface/Folder.h"
#include "compiler/frontend/huggingface/HubCache.h"
#include "compiler/ir/Stacks.h"
#include "compiler/models/BuildModel.h"
#include "runtime/plan/StoredWeights.h"
#include "runtime/support/Text.h"
#include "runtime/text/ClassifierFormat.h"

#include <nlohmann/json.hpp>

namespace hlx {
namespace {

using huggingface::Folder;

Status attachWeight(const Folder &folder, const std::string &name, ArrayRef<int64_t> shape, Model &model) {
  std::string where = folder.path.string();
  auto found = folder.tensors.find(name);
  if (found == folder.tensors.end())
    return Status::error(where, ": the weights lack ", inQuotes(name), ", which config.json implies");
  const HostTensor &tensor = found->second;
  if (shape != ArrayRef(tensor.shape))
    return Status::error(where, ": ", inQuotes(name), " has shape ", describeShape(tensor.shape),
                         ", but config.json implies ", describeShape(shape));
  if (!isFloatType(tensor.type))
    return Status::error(where, ": ", inQuotes(name), " is ", typeName(tensor.type),
                         "; expected F32, F16, BF16 or F8_E4M3");
  model.weights.insert(*found);
  if (auto scales = folder.tensors.find(joined(name, kScaleSuffix)); scales != folder.tensors.end())
    model.weights.insert(*scales);
  return {};
}

/// Has a weight of a classifier's head drawn at load time, if the folder lacks it, as a base model's does.
bool drawIfNew(const Folder &folder, BufferOp weight) {
  const transformer::Config &config = folder.architecture.config;
  auto [module, kind] = weight.getUserName().rsplit('.');
  if (!config.classifier || folder.tensors.contains(module.str() + ".weight") ||
      !llvm::is_contained({config.names.head, config.names.headHidden, config.names.pooler}, module))
    return false;
  mlir::Builder attributes(weight.getContext());
  if (kind == "bias") {
    weight.setInitMeanAttr(attributes.getF64FloatAttr(0));
    return true;
  }
  weight.setInitStddevAttr(attributes.getF64FloatAttr(folder.architecture.initializer.stddev));
  mlir::emitRemark(mlir::UnknownLoc::get(weight.getContext()))
      << folder.path.string() << " has no " << inQuotes(module) << " for " << config.classifier->classes
      << " classes; unless --weights gives it, it is drawn at random";
  return true;
}

Status attachWeights(const Folder &folder, Model &model) {
  std::string where = folder.path.string();
  if (folder.tensors.empty()) {
    mlir::emitWarning(mlir::UnknownLoc::get(model.module->getContext()))
        << where << " holds no weights; unless --weights gives them, they are drawn at random";
    return {};
  }
  for (BufferOp buffer : model.module->getOps<BufferOp>())
    if (buffer.getRole() == Role::Parameter && !drawIfNew(folder, buffer))
      for (const std::string &name : storedNames(buffer))
        HLX_TRY(attachWeight(folder, name, storedShape(buffer), model));
  for (const auto &[name, tensor] : folder.tensors)
    if (!model.weights.contains(name))
      return Status::error(where, ": the weights hold ", inQuotes(name), ", for which config.json has no place");
  for (const std::string &name : folder.unusedTensors)
    model.notes.push_back({name, TensorNote::Constant, "the model does without it"});
  return {};
}

/// Whoever pads a decoder's texts must use the token that its classifier looks for.
void recordPaddingToken(const transformer::Config &config, Model &model) {
  if (!config.classifier || config.classifier->paddingToken < 0)
    return;
  nlohmann::json tokens =
      model.tokenizerConfig.empty() ? nlohmann::json::object() : nlohmann::json::parse(model.tokenizerConfig);
  tokens[kPaddingTokenKey] = config.classifier->paddingToken;
  model.tokenizerConfig = tokens.dump();
}

Result<Model> load(MLIRContext &context, const std::string &path, const ImportOptions &options,
                   const GenerationOptions &generation, const std::vector<std::string> &labels) {
  HLX_ASSIGN(Folder folder, Folder::open(path, labels));
  Result<Model> model = transformer::buildPretrained(context, folder.architecture, options, generation);
  if (!model.ok())
    return Status::error(path, ": ", model.status().message());
  model->name = huggingface::shortNameOf(path);
  HLX_TRY(attachWeights(folder, *model));
  HLX_TRY(options.tokenizerIsReplaced ? attachSpecialIds(*model, path) : attachTokenizer(*model, path));
  recordPaddingToken(folder.architecture.config, *model);
  return model;
}

} // namespace

FailureOr<Model> importHuggingFace(MLIRContext &context, const std::string &path, const ImportOptions &options,
                                   const GenerationOptions &generation, const std::vector<std::string> &labels) {
  return transformer::diagnose(context, load(context, path, options, generation, labels));
}

} // namespace hlx
