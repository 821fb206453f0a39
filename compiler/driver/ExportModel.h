// Writes trained weights out again, in the model's own format.
#pragma once

#include "compiler/driver/LoadModel.h"

namespace hlx {

enum class ExportFormat { Merged, Peft };

/// Writes an ONNX file, a Hugging Face folder or, for a spec, a safetensors file.
Status exportModel(Model &model, const LoadOptions &options, ExportFormat format, const std::string &destination);

} // namespace hlx
