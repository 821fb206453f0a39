#pragma once

#include "compiler/ir/Model.h"
#include "compiler/models/families/Architecture.h"
#include "compiler/models/generation/GenerationOptions.h"

namespace hlx::transformer {

/// The module of a transformer: `forward` from `input_ids` to `logits`, and for a causal one the entries that generate.
/// `defaults` stand in for the dimensions that `options` does not bind. The caller adds any stored weights.
Result<Model> buildModel(MLIRContext &context, const Config &config, const Extents &defaults,
                         const ImportOptions &options, const GenerationOptions &generation);

/// That, with the default dimensions and training settings for a model of a known family.
Result<Model> buildPretrained(MLIRContext &context, const Architecture &architecture, const ImportOptions &options,
                              const GenerationOptions &generation);

/// Turns a failure into a diagnostic.
FailureOr<Model> diagnose(MLIRContext &context, Result<Model> model);

} // namespace hlx::transformer
