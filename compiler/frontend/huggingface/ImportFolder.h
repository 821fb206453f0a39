#pragma once

#include "compiler/ir/Model.h"
#include "compiler/models/generation/GenerationOptions.h"

namespace hlx {

/// The model in a Hugging Face folder, with the folder's tensor names and layouts. With `labels`, it becomes a
/// classifier into classes of those names.
FailureOr<Model> importHuggingFace(MLIRContext &context, const std::string &path, const ImportOptions &options,
                                   const GenerationOptions &generation, const std::vector<std::string> &labels = {});

} // namespace hlx
