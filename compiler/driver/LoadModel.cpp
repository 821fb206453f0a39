#include "compiler/driver/LoadModel.h"

#include "compiler/driver/Diagnostics.h"
#include "compiler/driver/Pipelines.h"
#include "compiler/frontend/common/AttachTokenizer.h"
#include "compiler/frontend/huggingface/ImportFolder.h"
#include "compiler/frontend/onnx/Import.h"
#include "compiler/frontend/spec/ImportSpec.h"
#include "compiler/weights/Adapters.h"
#include "compiler/weights/TrainedWeights.h"
#include "mlir/IR/Verifier.h"
#include "runtime/support/Text.h"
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
    if (buffer.isWeight() && glob->match(buffer.getUserName())) {
      buffer.setRole(Role::Frozen);
      matched = true;
    }
  noteFrozen(model, "--freeze " + pattern);
  return matched ? Status() : Status::error("--freeze ", inQuotes(pattern), " matches no weight; --explain lists them");
}

FailureOr<Model> runFrontEnd(MLIRContext &context, ModelKind kind, const LoadOptions &options) {
  // The ONNX importer freezes weights itself, since it must know which ones train.
  if (kind == ModelKind::Onnx)
    return importOnnx(options.path, options.import, context);
  FailureOr<Model> model = (kind == ModelKind::Spec ? importSpec : importHuggingFace)(
      context, options.path, options.import, options.generation);
  if (failed(model))
    return failure();
  for (const std::string &pattern : options.import.freeze)
    if (failed(report(context, freeze(*model, pattern))))
      return failure();
  return model;
}

Status chooseTokenizer(Model &model, const LoadOptions &options) {
  if (!options.tokenizerFile.empty()) {
    HLX_TRY(attachTokenizer(model, options.tokenizerFile));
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

/// Makes the notes follow the weights pipeline.
void noteAdaptersAndEncodings(Model &model, const LoadOptions &options) {
  if (options.lora.rank > 0)
    for (BufferOp buffer : model.module->getOps<BufferOp>())
      if (buffer.getRole() == Role::Parameter && isLoraTensor(buffer.getUserName()))
        model.notes.push_back({buffer.getUserName().str(), TensorNote::Trainable, "a LoRA adapter"});
  noteFrozen(model, options.lora.rank > 0 ? "--lora trains only the adapters" : "stored as " + options.weightType);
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

FailureOr<Model> importModel(MLIRContext &context, const LoadOptions &options, PipelineRunner &runner) {
  context.loadDialect<HlxDialect>();
  Result<ModelKind> kind = kindOfModel(options.path);
  if (failed(report(context, kind.status())))
    return failure();
  mlir::TimingScope reading = runner.time("Front end");
  FailureOr<Model> model = runFrontEnd(context, *kind, options);
  if (failed(model) || failed(mlir::verify(*model->module)))
    return failure();
  reading.stop();

  ImportPipelineOptions import;
  import.recognise = *kind == ModelKind::Onnx;
  import.generate = options.generation.enabled;
  if (failed(runner.run(*model->module, "hlx-import", buildImportPipeline, import)))
    return failure();
  model->causal |= model->module.get()->hasAttr(kCausalAttribute);
  return model;
}

LogicalResult customizeModel(Model &model, const LoadOptions &options, PipelineRunner &runner) {
  MLIRContext &context = *model.module->getContext();
  Result<TrainedWeights> trained = readTrainedWeights(options.weightFiles);
  if (failed(report(context, trained.status())) || failed(report(context, chooseTokenizer(model, options))))
    return failure();

  bool addsAdapters = options.lora.rank > 0;
  if (!options.weightFiles.empty() && failed(report(context, applyWeights(model, *trained, !addsAdapters))))
    return failure();

  WeightsPipelineOptions weights;
  weights.loraRank = options.lora.rank;
  weights.loraAlpha = options.lora.alpha.value_or(0);
  weights.loraTargets = options.lora.targets;
  weights.encoding = options.weightType;
  if (failed(runner.run(*model.module, "hlx-weights", buildWeightsPipeline, weights)))
    return failure();
  noteAdaptersAndEncodings(model, options);
  return addsAdapters ? report(context, replaceWeights(model, trained->adapters)) : success();
}

} // namespace hlx
