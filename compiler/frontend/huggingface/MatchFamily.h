// Finds the family of `transformers` that computes what a YAML spec does.
#pragma once

#include "compiler/frontend/huggingface/JsonObject.h"
#include "compiler/models/families/Architecture.h"
#include "compiler/weights/LazyWeights.h"

namespace hlx::huggingface {

struct FamilyMatch {
  JsonObject config;
  /// With its prefixes applied.
  transformer::Architecture architecture;
};

/// Nothing if no family has the spec's layers.
std::optional<FamilyMatch> matchFamily(const transformer::Config &spec, int64_t context);

/// A spec's weights under the family's names and in its layouts.
LazyWeights translateWeights(const transformer::Config &spec, const LazyWeights &weights,
                             const transformer::Config &family);

} // namespace hlx::huggingface
