#pragma once

#include "compiler/driver/ExportModel.h"

namespace hlx {

/// Writes a GGUF file, a Hugging Face folder or a spec as GGUF: the merged model, or its adapters alone.
Status exportAsGguf(Model &model, ModelKind kind, TrainedWeights &trained, const LoadOptions &load,
                    const ExportOptions &options);

} // namespace hlx
