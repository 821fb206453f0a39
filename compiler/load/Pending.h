// Declarations of libraries that are not in the tree yet.
#pragma once

#include "compiler/generate/GenerationOptions.h"
#include "compiler/graph/Model.h"

namespace hlx {
FailureOr<Model> importOnnx(const std::string &path, const ImportOptions &options, MLIRContext &context);
Status exportOnnx(const std::string &modelPath, const NamedTensors &weights, const std::string &outputPath);
LogicalResult recognise(ModuleOp module);
bool isCausal(ModuleOp module);
} // namespace hlx
