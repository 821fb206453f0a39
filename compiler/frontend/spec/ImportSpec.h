#pragma once

#include "compiler/ir/Model.h"
#include "compiler/models/Config.h"
#include "compiler/models/generation/GenerationOptions.h"

namespace hlx {

/// The model that a YAML spec describes. Its weights are drawn at load time.
FailureOr<Model> importSpec(MLIRContext &context, const std::string &path, const ImportOptions &options,
                            const GenerationOptions &generation);

/// What an export needs to know of a spec.
struct SpecArchitecture {
  transformer::Config config;
  int64_t context = 0;
  /// Empty for the byte tokenizer.
  std::string tokenizerFile;
};

Result<SpecArchitecture> readSpecArchitecture(const std::string &path, const ImportOptions &options);

} // namespace hlx
