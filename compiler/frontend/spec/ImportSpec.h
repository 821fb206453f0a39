#pragma once

#include "compiler/ir/Model.h"
#include "compiler/models/generation/GenerationOptions.h"

namespace hlx {

/// The model that a YAML spec describes. Its weights are drawn at load time.
FailureOr<Model> importSpec(MLIRContext &context, const std::string &path, const ImportOptions &options,
                            const GenerationOptions &generation);

} // namespace hlx
