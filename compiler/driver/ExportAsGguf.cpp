#include "compiler/driver/ExportAsGguf.h"

#include "compiler/frontend/common/AttachTokenizer.h"
#include "compiler/frontend/gguf/ExportGguf.h"
#include "compiler/frontend/huggingface/Folder.h"
#include "compiler/frontend/huggingface/MatchFamily.h"
#include "compiler/frontend/spec/ImportSpec.h"

namespace hlx {
namespace {

using gguf::ExportBase;

/// A spec's weights are also given the names of the family that has its layers.
Result<ExportBase> findBase(ModelKind kind, const LoadOptions &load, LazyWeights &weights) {
  if (kind == ModelKind::Gguf)
    return ExportBase::ofFile(load.path);
  if (kind == ModelKind::HuggingFace) {
    HLX_ASSIGN(huggingface::Folder folder, huggingface::Folder::open(load.path, load.labels));
    return ExportBase::ofArchitecture(folder.json.text("model_type").value_or(""), folder.architecture);
  }
  HLX_ASSIGN(SpecArchitecture spec, readSpecArchitecture(load.path, load.import));
  std::optional<huggingface::FamilyMatch> family = huggingface::matchFamily(spec.config, spec.context);
  if (!family)
    return Status::error("no architecture of llama.cpp has this spec's layers; export to a .safetensors file");
  weights = huggingface::translateWeights(spec.config, weights, family->architecture.config);
  return ExportBase::ofArchitecture(family->config.text("model_type").value_or(""), family->architecture);
}

} // namespace

Status exportAsGguf(Model &model, ModelKind kind, TrainedWeights &trained, const LoadOptions &load,
                    const ExportOptions &options) {
  bool writesAdapters = options.format == ExportFormat::GgufLora;
  if (kind == ModelKind::Onnx || (kind == ModelKind::Spec && writesAdapters))
    return Status::error("this export needs a GGUF file or a Hugging Face folder as the model");
  const WeightEncoding *encoding = options.hasWeightType ? findEncoding(load.weightType) : nullptr;
  const NamedTensors original = model.weights;
  // This also checks the adapters against the model.
  HLX_ASSIGN(LazyWeights weights, finalWeights(model, trained));
  HLX_ASSIGN(ExportBase base, findBase(kind, load, weights));
  if (writesAdapters)
    return gguf::exportAdapters(base, trained, encoding, options.path);

  if (!load.tokenizerFile.empty())
    HLX_TRY(attachTokenizer(model, load.tokenizerFile));
  if (kind != ModelKind::Gguf || !load.tokenizerFile.empty())
    HLX_TRY(base.takeTokenizer(model));
  base.file.metadata.try_emplace("general.name", gguf::Value::ofText(model.name));
  HLX_TRY(gguf::exportMerged(base, weights, original, trained, encoding, options.path));
  for (const std::string &warning : base.description.warnings)
    mlir::emitWarning(model.module->getLoc(), warning);
  return {};
}

} // namespace hlx
