#include "compiler/driver/ExportModel.h"

#include "compiler/driver/ExportAsGguf.h"
#include "compiler/frontend/huggingface/ExportFolder.h"
#include "compiler/frontend/huggingface/MatchFamily.h"
#include "compiler/frontend/huggingface/Peft.h"
#include "compiler/frontend/onnx/Export.h"
#include "compiler/frontend/spec/ImportSpec.h"
#include "runtime/support/Paths.h"
#include "runtime/support/Text.h"
#include "llvm/Support/FileSystem.h"

namespace hlx {
namespace {

enum class Container { Folder, Safetensors, Onnx, Gguf };

/// Endings that promise a format which HLX does not write.
constexpr std::string_view kForeignEndings[] = {
    ".bin",     ".ckpt",      ".engine",  ".ggml", ".gz",     ".h5",      ".hlx", ".json", ".keras",
    ".mlmodel", ".mlpackage", ".msgpack", ".npy",  ".npz",    ".onnxtxt", ".ort", ".pb",   ".pkl",
    ".pt",      ".pte",       ".pth",     ".tar",  ".tflite", ".yaml",    ".yml", ".zip"};

Result<Container> chooseContainer(const std::string &path, ModelKind kind) {
  std::string ending = StringRef(extensionOf(StringRef(path).rtrim('/').str())).lower();
  if (llvm::is_contained(kForeignEndings, ending))
    return Status::error("cannot export to ", inQuotes(path), ": HLX exports no ", ending, " files");
  if (ending == ".onnx" && kind != ModelKind::Onnx)
    return Status::error("cannot export to ", inQuotes(path), ": only a model that came as ONNX is written as ONNX");
  if (ending == ".gguf")
    return Container::Gguf;
  if (ending == ".safetensors")
    return Container::Safetensors;
  if (kind == ModelKind::Onnx)
    return Container::Onnx;
  // A spec is written as a file under any name that can be a file's.
  return kind == ModelKind::Spec && !path.ends_with('/') && !llvm::sys::fs::is_directory(path) ? Container::Safetensors
                                                                                               : Container::Folder;
}

Result<ElementType> plainType(const std::string &weightType) {
  for (ElementType type : {ElementType::F32, ElementType::BF16, ElementType::F16})
    if (StringRef(weightType).equals_insensitive(typeName(type)))
      return type;
  return Status::error("--weight-type ", weightType, " does not go into safetensors; it is f32, bf16 or f16 there");
}

Status exportAdapters(Model &model, TrainedWeights &trained, const huggingface::FolderExport &folder) {
  if (trained.adapters.empty())
    return Status::error("--weights holds no LoRA adapters to write in PEFT's format");
  // This checks the adapters against the model, and merges nothing yet.
  HLX_TRY(finalWeights(model, trained).status());
  return huggingface::exportPeft(folder, trained);
}

Status exportSpec(const LoadOptions &load, huggingface::FolderExport folder, const LazyWeights &weights) {
  HLX_ASSIGN(SpecArchitecture spec, readSpecArchitecture(load.path, load.import));
  std::optional<huggingface::FamilyMatch> family = huggingface::matchFamily(spec.config, spec.context);
  if (!family)
    return Status::error(
        "no family of `transformers` has this spec's layers, so it has no folder; export to a .safetensors file");
  folder.source.clear();
  if (folder.tokenizerFile.empty())
    folder.tokenizerFile = spec.tokenizerFile;
  return exportFolder(folder, family->config,
                      huggingface::translateWeights(spec.config, weights, family->architecture.config));
}

} // namespace

Status exportModel(Model &model, const LoadOptions &load, const ExportOptions &options) {
  HLX_ASSIGN(ModelKind kind, kindOfModel(load.path));
  HLX_ASSIGN(Container container, chooseContainer(options.path, kind));
  HLX_ASSIGN(TrainedWeights trained, readWeightFiles(load));
  if (options.format == ExportFormat::Peft && kind != ModelKind::HuggingFace)
    return Status::error("PEFT's format needs a Hugging Face folder as the model");
  if (options.format == ExportFormat::Peft && container != Container::Folder)
    return Status::error("PEFT's format is a folder, but ", inQuotes(options.path), " names a file of another format");
  if (container == Container::Gguf)
    return exportAsGguf(model, kind, trained, load, options);
  if (options.format == ExportFormat::GgufLora)
    return Status::error("gguf-lora is a GGUF file, but ", inQuotes(options.path), " does not end in .gguf");
  if (kind == ModelKind::Gguf && container == Container::Folder)
    return Status::error("a GGUF file is exported to a .gguf or .safetensors file; for a folder, give the same "
                         "--weights to the model's own folder");

  if (container == Container::Onnx) {
    if (!load.weightType.empty() && load.weightType != "f32")
      return Status::error("--weight-type does not apply to an ONNX export, whose weights keep their types");
    HLX_TRY(applyWeights(model, trained, true));
    return exportOnnx(load.path, trained.weights, options.path);
  }

  HLX_ASSIGN(ElementType type, plainType(load.weightType.empty() ? "f32" : load.weightType));
  huggingface::FolderExport folder{load.path, options.path, load.tokenizerFile, load.labels, type, options.shardBytes};
  if (options.format == ExportFormat::Peft)
    return exportAdapters(model, trained, folder);
  HLX_ASSIGN(LazyWeights weights, finalWeights(model, trained));
  if (container == Container::Safetensors)
    return writeSafetensors(options.path, withFloatsAs(type, weights), {});
  return kind == ModelKind::Spec ? exportSpec(load, folder, weights) : exportFolder(folder, std::move(weights));
}

} // namespace hlx
