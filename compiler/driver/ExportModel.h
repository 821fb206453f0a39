// Writes trained weights out again.
#pragma once

#include "compiler/driver/LoadModel.h"

namespace hlx {

enum class ExportFormat { Merged, Peft, GgufLora };

struct ExportOptions {
  std::string path;
  ExportFormat format = ExportFormat::Merged;
  /// The most that one file of a folder holds, unless one tensor is larger. The default is the Hub's limit.
  uint64_t shardBytes = 50'000'000'000;
  /// Whether `--weight-type` was given. Without it, a GGUF export keeps the model's own types.
  bool hasWeightType = false;
};

/// Writes the format that the path's ending names. Without such an ending, it is the model's own: an ONNX file or a
/// Hugging Face folder. A spec becomes the folder of the family that has its layers, or else a safetensors file.
Status exportModel(Model &model, const LoadOptions &load, const ExportOptions &options);

} // namespace hlx
