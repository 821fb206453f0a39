#pragma once

#include "compiler/generate/GenerationOptions.h"
#include "compiler/graph/Model.h"

namespace hlx {

/// The model that a YAML spec describes. Its weights are drawn at load time.
FailureOr<Model> importSpec(MLIRContext &context, const std::string &path, const ImportOptions &options,
                            const GenerationOptions &generation);

} // namespace hlx
