#include "compiler/driver/ExportModel.h"

#include "compiler/frontend/huggingface/ExportFolder.h"
#include "compiler/frontend/onnx/Export.h"
#include "compiler/weights/Adapters.h"
#include "compiler/weights/TrainedWeights.h"
#include "runtime/tensor/Safetensors.h"

namespace hlx {

Status exportModel(Model &model, const LoadOptions &options, ExportFormat format, const std::string &destination) {
  HLX_ASSIGN(ModelKind kind, kindOfModel(options.path));
  HLX_ASSIGN(TrainedWeights trained, readTrainedWeights(options.weightFiles));
  if (format == ExportFormat::Peft) {
    if (kind != ModelKind::HuggingFace)
      return Status::error("PEFT's format needs a Hugging Face folder as the model");
    if (trained.adapters.empty())
      return Status::error("--weights holds no LoRA adapters to write in PEFT's format");
    HLX_ASSIGN(double scale, loraScale(trained.adapters));
    return exportPeft(options.path, trained.adapters, scale, destination);
  }
  HLX_TRY(applyWeights(model, trained, true));
  switch (kind) {
  case ModelKind::Onnx:
    return exportOnnx(options.path, trained.weights, destination);
  case ModelKind::HuggingFace:
    return exportHuggingFace(options.path, trained.weights, destination);
  case ModelKind::Spec:
    break;
  }
  return writeSafetensors(destination, {trained.weights, {}});
}

} // namespace hlx
