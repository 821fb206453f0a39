#include "compiler/driver/LoadModel.h"

#include "compiler/driver/Diagnostics.h"
#include "compiler/frontend/huggingface/ImportFolder.h"
#include "compiler/frontend/onnx/Import.h"
#include "compiler/frontend/spec/ImportSpec.h"
#include "compiler/ir/IndexLimits.h"
#include "compiler/models/generation/WindowEntry.h"
#include "compiler/transforms/recognise/Recognise.h"
#include "compiler/transforms/simplify/Simplify.h"
#include "compiler/weights/EncodeWeights.h"
#include "compiler/weights/TrainedWeights.h"
#include "mlir/IR/Verifier.h"
#include "runtime/support/Text.h"
#include "runtime/text/Tokenizer.h"
#include "llvm/Support/GlobPattern.h"

#include <filesystem>

namespace hlx {
namespace {

/// Makes the notes follow parameters that were frozen after import.
void noteFrozen(Model &model, const std::string &reason) {
  DenseSet<StringRef> frozen;
  for (BufferOp buffer : model.module->getOps<BufferOp>())
    if (buffer.getRole() == Role::Frozen)
      frozen.insert(buffer.getUserName());
  for (TensorNote &note : model.notes)
    if (note.kind == TensorNote::Trainable && frozen.contains(note.name))
      note = {note.name, TensorNote::Frozen, reason};
}

Status freeze(Model &model, const std::string &pattern) {
  llvm::Expected<llvm::GlobPattern> glob = llvm::GlobPattern::create(pattern);
  if (!glob)
    return Status::error("--freeze ", inQuotes(pattern), ": ", llvm::toString(glob.takeError()));
  bool matched = false;
  for (BufferOp buffer : model.module->getOps<BufferOp>())
    if (isWeight(buffer) && glob->match(buffer.getUserName())) {
      buffer.setRole(Role::Frozen);
      matched = true;
    }
  noteFrozen(model, "--freeze " + pattern);
  return matched ? Status() : Status::error("--freeze ", inQuotes(pattern), " matches no weight; --explain lists them");
}

FailureOr<Model> importArchitecture(MLIRContext &context, ModelKind kind, const LoadOptions &options) {
  FailureOr<Model> model = (kind == ModelKind::Spec ? importSpec : importHuggingFace)(
      context, options.path, options.import, options.generation);
  if (failed(model) || failed(mlir::verify(*model->module)))
    return failure();
  for (const std::string &pattern : options.import.freeze)
    if (failed(report(context, freeze(*model, pattern))))
      return failure();
  simplify(*model->module);
  return model;
}

FailureOr<Model> importGraph(MLIRContext &context, const LoadOptions &options) {
  FailureOr<Model> model = importOnnx(options.path, options.import, context);
  if (failed(model) || failed(mlir::verify(*model->module)))
    return failure();
  ModuleOp module = *model->module;
  simplify(module);
  if (failed(recognise(module)))
    return failure();
  simplify(module);
  model->causal = isCausal(module);
  groupExperts(module);
  simplify(module);
  if (model->causal && options.generation.enabled && failed(addWindowGeneration(module)))
    return failure();
  return model;
}

/// The size of the table that the model's tokens index, if it shows.
std::optional<int64_t> vocabularyOf(ModuleOp module) {
  for (BufferOp buffer : module.getOps<BufferOp>())
    if (buffer.getRole() == Role::Input && buffer.getUserName() == "input_ids")
      return buffer.getIndexLimit();
  return std::nullopt;
}

Status checkTokenizer(Model &model, const std::string &name) {
  HLX_ASSIGN(auto tokenizer, parseTokenizer(model.tokenizer.text(), name));
  limitIndices(*model.module);
  std::optional<int64_t> vocabulary = vocabularyOf(*model.module);
  if (vocabulary && tokenizer->vocabularySize() > *vocabulary)
    return Status::error(printable(name), " has ", tokenizer->vocabularySize(),
                         " tokens, but the model's vocabulary is ", *vocabulary);
  return {};
}

Status attachTokenizer(Model &model, const LoadOptions &options) {
  if (!options.tokenizerFile.empty()) {
    HLX_ASSIGN(model.tokenizer, mapFile(options.tokenizerFile));
    return checkTokenizer(model, options.tokenizerFile);
  }
  HLX_ASSIGN(ModelKind kind, kindOfModel(options.path));
  Status checked = model.tokenizer.bytes.empty() ? Status() : checkTokenizer(model, "the model's tokenizer.json");
  if (checked.ok() || kind != ModelKind::HuggingFace)
    return checked;
  // Nobody chose a folder's tokenizer, and the model is of use without it.
  mlir::emitWarning(mlir::UnknownLoc::get(model.module->getContext()), checked.message())
      << "; the plan still takes token files and tensors";
  return {};
}

LogicalResult addAdapters(Model &model, const LoraOptions &options) {
  if (failed(addLora(*model.module, options)))
    return failure();
  noteFrozen(model, "--lora trains only the adapters");
  for (BufferOp buffer : model.module->getOps<BufferOp>())
    if (buffer.getRole() == Role::Parameter)
      model.notes.push_back({buffer.getUserName().str(), TensorNote::Trainable, "a LoRA adapter"});
  return success();
}

} // namespace

Result<ModelKind> kindOfModel(const std::string &path) {
  std::error_code problem;
  std::filesystem::file_status status = std::filesystem::status(path, problem);
  if (problem)
    return Status::error("cannot open ", inQuotes(path), ": ", problem.message());
  if (std::filesystem::is_directory(status))
    return ModelKind::HuggingFace;
  std::string ending = StringRef(std::filesystem::path(path).extension().string()).lower();
  if (ending == ".yaml" || ending == ".yml")
    return ModelKind::Spec;
  if (ending == ".onnx" || ending == ".onnxtxt")
    return ModelKind::Onnx;
  return Status::error(inQuotes(path), " is not an .onnx file, a .yaml spec or a Hugging Face folder",
                       ending == ".json" || ending == ".safetensors" ? "; name the folder that holds it" : "");
}

FailureOr<Model> importModel(MLIRContext &context, const LoadOptions &options) {
  context.loadDialect<HlxDialect>();
  Result<ModelKind> kind = kindOfModel(options.path);
  if (failed(report(context, kind.status())))
    return failure();
  return *kind == ModelKind::Onnx ? importGraph(context, options) : importArchitecture(context, *kind, options);
}

LogicalResult customizeModel(Model &model, const LoadOptions &options) {
  MLIRContext &context = *model.module->getContext();
  Result<TrainedWeights> trained = readTrainedWeights(options.weightFiles);
  if (failed(report(context, trained.status())) || failed(report(context, attachTokenizer(model, options))))
    return failure();

  bool addsAdapters = options.lora.rank > 0;
  if (!options.weightFiles.empty() && failed(report(context, applyWeights(model, *trained, !addsAdapters))))
    return failure();
  if (addsAdapters &&
      (failed(addAdapters(model, options.lora)) || failed(report(context, replaceWeights(model, trained->adapters)))))
    return failure();
  return options.weightType == StorageType::F32 ? success() : narrowWeights(model, options.weightType);
}

} // namespace hlx
