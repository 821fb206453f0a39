#pragma once

#include "compiler/ir/Model.h"
#include "compiler/models/generation/GenerationOptions.h"

namespace hlx {

/// The model in a Hugging Face folder, with the folder's tensor names and layouts.
FailureOr<Model> importHuggingFace(MLIRContext &context, const std::string &path, const ImportOptions &options,
                                   const GenerationOptions &generation);

} // namespace hlx
