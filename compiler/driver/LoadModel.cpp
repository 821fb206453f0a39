#include "compiler/driver/LoadModel.h"

#include "compiler/driver/Diagnostics.h"
#include "compiler/driver/Pipelines.h"
#include "compiler/frontend/common/AttachTokenizer.h"
#include "compiler/frontend/gguf/ImportGguf.h"
#include "compiler/frontend/huggingface/HubCache.h"
#include "compiler/frontend/huggingface/ImportFolder.h"
#include "compiler/frontend/huggingface/Peft.h"
#include "compiler/frontend/onnx/Import.h"
#include "compiler/frontend/spec/ImportSpec.h"
#include "compiler/training/ModelCall.h"
#include "compiler/training/Reference.h"
#include "compiler/weights/StoredValues.h"
#include "mlir/IR/Verifier.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/support/Text.h"
#include "runtime/tensor/gguf/File.h"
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
  ImportOptions import = options.import;
  import.tokenizerIsReplaced = !options.tokenizerFile.empty();
  FailureOr<Model> model = kind == ModelKind::Spec ? importSpec(context, options.path, import, options.generation)
                           : kind == ModelKind::Gguf
                               ? importGguf(context, options.path, import, options.generation)
                               : importHuggingFace(context, options.path, import, options.generation, options.labels);
  if (failed(model))
    return failure();
  for (const std::string &pattern : options.import.freeze)
    if (failed(report(context, freeze(*model, pattern))))
      return failure();
  return model;
}

/// An export's head keeps its size, unlike a folder's.
Status nameClasses(Model &model, const std::vector<std::string> &names) {
  BufferOp output = firstOutput(*model.module);
  ArrayRef<int64_t> shape = output ? output.getTensorType().getShape() : ArrayRef<int64_t>();
  if (!names.empty() && (shape.size() != 2 || shape.back() != std::ssize(names)))
    return Status::error("--labels names ", names.size(), " classes, but the model's first output is ",
                         describeShape(shape), "; export it with a head of that size");
  model.classNames = names;
  return {};
}

Status chooseTokenizer(Model &model, const LoadOptions &options) {
  if (!options.tokenizerFile.empty()) {
    HLX_TRY(attachTokenizer(model, options.tokenizerFile));
    return checkTokenizer(model, options.tokenizerFile);
  }
  HLX_ASSIGN(ModelKind kind, kindOfModel(options.path));
  Status checked =
      model.tokenizer.bytes.empty()
          ? Status()
          : checkTokenizer(model, kind == ModelKind::Gguf ? "the model's tokenizer" : "the model's tokenizer.json");
  if (checked.ok() || (kind != ModelKind::HuggingFace && kind != ModelKind::Gguf))
    return checked;
  // Nobody chose the tokenizer of a folder or a GGUF file, and the model is of use without it.
  mlir::emitWarning(mlir::UnknownLoc::get(model.module->getContext()), checked.message())
      << "; the plan still takes token files and tensors";
  return {};
}

/// Only a language model's head is sure to have been trained before.
void warnOfFrozenHeads(const Model &model, ArrayRef<BufferOp> heads) {
  for (BufferOp head : heads) {
    std::string name = head.getUserName().str();
    auto isItsAdapter = [&](const TensorNote &note) { return note.name == name + step::kLoraUpSuffix; };
    if (head.getRole() == Role::Frozen && llvm::none_of(model.notes, isItsAdapter))
      mlir::emitWarning(mlir::UnknownLoc::get(head.getContext()))
          << "--lora leaves the head " << inQuotes(name) << " frozen; if it is new, name it with --lora-train";
  }
}

/// Adding adapters into blocks would round most of them away, so for inference they stay products of their own.
LoraOptions adaptersToKeep(const Model &model, const LoadOptions &options, const NamedTensors &adapters) {
  const WeightEncoding *wanted = findEncoding(options.weightType);
  bool hasBlocks = wanted
                       ? isBlockType(wanted->storedType)
                       : llvm::any_of(model.weights, [](const auto &entry) { return isBlockType(entry.second.type); });
  if (options.lora.rank > 0 || !options.isForInference || !hasBlocks)
    return options.lora;
  LoraOptions kept;
  for (const auto &[name, values] : adapters)
    if (StringRef weight = name; weight.consume_back(step::kLoraDownSuffix) && values.shape.size() == 2) {
      kept.rank = values.shape.front();
      std::string &glob = kept.targets.emplace_back();
      for (char character : weight)
        glob += {'\\', character};
    }
  return kept;
}

/// A pretrained model's files say nothing of training, so its rate is the usual one for what is trained.
void chooseLearningRate(Model &model, const LoadOptions &options) {
  constexpr double kOfAdapters = 2e-4, kOfPreferences = 1e-6, kOfAdaptersOnPreferences = 1e-5;
  Result<ModelKind> kind = kindOfModel(options.path);
  if (!kind.ok() || (*kind != ModelKind::HuggingFace && *kind != ModelKind::Gguf))
    return;
  if (options.lora.rank > 0)
    model.training.learning_rate = options.needsReference ? kOfAdaptersOnPreferences : kOfAdapters;
  else if (options.needsReference)
    model.training.learning_rate = kOfPreferences;
}

/// Makes the notes follow the weights pipeline.
void noteAdaptersAndEncodings(Model &model, const LoadOptions &options) {
  if (options.lora.rank > 0)
    for (BufferOp buffer : model.module->getOps<BufferOp>())
      if (buffer.getRole() == Role::Parameter && isLoraTensor(buffer.getUserName()))
        model.notes.push_back({buffer.getUserName().str(), TensorNote::Trainable, "a LoRA adapter"});
  noteFrozen(model,
             options.lora.rank > 0 ? "--lora trains only the adapters" : "--loss none, and it is stored encoded");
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
  // Ollama stores GGUF files under their hashes.
  if (ending == ".gguf" || (std::filesystem::is_regular_file(status) && gguf::startsAsGguf(path)))
    return ModelKind::Gguf;
  return Status::error(inQuotes(path), " is not an .onnx file, a .gguf file, a .yaml spec or a Hugging Face folder",
                       ending == ".json" || ending == ".safetensors" ? "; name the folder that holds it" : "");
}

Status locateModel(LoadOptions &options) {
  HLX_ASSIGN(options.path, huggingface::resolveRepository(options.path));
  for (std::string &path : options.weightFiles)
    if (!path.ends_with(".safetensors")) {
      HLX_ASSIGN(path, huggingface::resolveRepository(path));
    }
  std::error_code ignored;
  if (!huggingface::isPeftFolder(options.path) || std::filesystem::exists(options.path + "/config.json", ignored))
    return {};
  options.weightFiles.insert(options.weightFiles.begin(), options.path);
  HLX_ASSIGN(options.path, huggingface::findPeftBase(options.path));
  return {};
}

Result<TrainedWeights> readWeightFiles(const LoadOptions &options) {
  HLX_ASSIGN(ModelKind kind, kindOfModel(options.path));
  TrainedWeights trained;
  for (const std::string &path : options.weightFiles) {
    std::optional<std::string> peft = huggingface::peftFolderOf(path);
    if (peft && kind != ModelKind::HuggingFace)
      return Status::error(inQuotes(path), " holds PEFT adapters, which need a Hugging Face folder as the model");
    HLX_ASSIGN(SafetensorsFile file,
               peft ? huggingface::readPeft(*peft, options.path, options.labels) : readSafetensors(path));
    HLX_TRY(trained.add(std::move(file), path));
  }
  if (options.allowsOtherBase)
    trained.bases.clear();
  return trained;
}

FailureOr<Model> importModel(MLIRContext &context, const LoadOptions &options, PipelineRunner &runner) {
  context.loadDialect<HlxDialect>();
  Result<ModelKind> kind = kindOfModel(options.path);
  if (failed(report(context, kind.status())))
    return failure();
  if (!options.labels.empty() && *kind != ModelKind::HuggingFace && *kind != ModelKind::Onnx)
    return report(context, Status::error("--labels needs a Hugging Face folder or an ONNX file as the model"));
  mlir::TimingScope reading = runner.time("Front end");
  FailureOr<Model> model = runFrontEnd(context, *kind, options);
  if (failed(model) || failed(mlir::verify(*model->module)))
    return failure();
  reading.stop();
  if (*kind == ModelKind::Onnx && failed(report(context, nameClasses(*model, options.labels))))
    return failure();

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
  Result<TrainedWeights> trained = readWeightFiles(options);
  if (failed(report(context, trained.status())) || failed(report(context, chooseTokenizer(model, options))))
    return failure();
  if (!options.chatTemplate.empty() && failed(report(context, replaceChatTemplate(model, options.chatTemplate))))
    return failure();

  LoraOptions lora = adaptersToKeep(model, options, trained->adapters);
  bool addsAdapters = lora.rank > 0;
  if (!options.weightFiles.empty() && failed(report(context, applyWeights(model, *trained, !addsAdapters))))
    return failure();

  WeightsPipelineOptions weights;
  weights.loraRank = lora.rank;
  weights.loraAlpha = options.lora.alpha.value_or(0);
  weights.loraTargets = lora.targets;
  weights.loraTrained = options.lora.trainedWhole;
  weights.loraDropout = options.lora.dropout;
  // Dropout would make the model differ from its reference before it has learnt anything.
  if (options.needsReference)
    model.training.dropout = 0;
  weights.modelDropout = model.training.dropout;
  if (options.lora.dropout > 0)
    model.training.dropout = options.lora.dropout;
  SmallVector<BufferOp> heads =
      options.lora.rank > 0 && !model.causal ? findHeads(*model.module) : SmallVector<BufferOp>();
  weights.encoding = options.weightType;
  weights.trains = !options.isForInference;
  weights.reference = options.needsReference;
  markSources(model);
  if (failed(runner.run(*model.module, "hlx-weights", buildWeightsPipeline, weights)))
    return failure();
  attachReferenceValues(model);
  chooseLearningRate(model, options);
  noteAdaptersAndEncodings(model, options);
  warnOfFrozenHeads(model, heads);
  return addsAdapters ? report(context, replaceWeights(model, trained->adapters)) : success();
}

} // namespace hlx
