#pragma once

#include "compiler/models/Config.h"
#include "runtime/plan/Plan_generated.h"

namespace hlx::spec {

/// A YAML spec, with its defaults filled in and its paths made absolute.
struct Spec {
  std::string name;
  /// Complete but for the position limit, which may follow the dimensions of the plan.
  transformer::Config config;
  int64_t batch = 1, sequence = 1;
  std::optional<int64_t> context;
  /// Empty for the byte tokenizer.
  std::string tokenizerFile;
  plan::TrainingDefaultsT training;
};

/// `path` names the file in messages and anchors the paths in it.
Result<Spec> parseSpec(std::string_view text, const std::string &path);

} // namespace hlx::spec
