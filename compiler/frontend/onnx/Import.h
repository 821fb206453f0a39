#pragma once

#include "compiler/ir/Model.h"

namespace hlx {

/// Reads an ONNX model, in binary or (`.onnxtxt`) in text, and reports refusals and warnings as diagnostics.
///
/// A weight's user name is its initializer's. Its symbol is the name that it had in PyTorch, where the file shows it.
FailureOr<Model> importOnnx(const std::string &path, const ImportOptions &options, MLIRContext &context);

} // namespace hlx
