#pragma once

#include "compiler/ir/Model.h"
#include "compiler/models/generation/GenerationOptions.h"

namespace hlx {

/// Reads a GGUF file, whole or split: its architecture, its weights in their stored encodings, and its tokenizer.
FailureOr<Model> importGguf(MLIRContext &context, const std::string &path, const ImportOptions &options,
                            const GenerationOptions &generation);

} // namespace hlx
