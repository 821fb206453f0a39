#pragma once

#include "compiler/models/families/Settings.h"

namespace hlx::transformer {

/// What stands before the names in `Config::names`.
struct NamePrefixes {
  std::string body, head;
};

/// Puts the prefixes before the names.
void applyPrefixes(WeightNames &names, const NamePrefixes &prefixes);

/// What a family makes of a configuration.
struct Architecture {
  /// With the tensor names of the family's Hugging Face checkpoints.
  Config config;
  /// The context that the model was trained for.
  int64_t maxPositions = 0;
  double dropoutRate = 0;
  /// For a model that is trained from scratch.
  Initializer initializer;

  /// The prefixes that checkpoints use. The first are those of the language model's modules in `transformers`.
  std::vector<NamePrefixes> prefixes;
  /// Modules that a checkpoint holds beside the language model, such as an image encoder.
  std::vector<std::string> otherModules;
  /// Modules of a base model's checkpoint that a classifier does without, such as the head that it was pretrained with.
  std::vector<std::string> unusedModules;
  /// A classifier's, by the index of their logit.
  std::vector<std::string> classNames;
};

/// Reads the family that `model_type` names. Absent keys have the defaults of `transformers`. An option whose
/// arithmetic is not implemented is refused.
Result<Architecture> readArchitecture(const Settings &settings);

/// The class of `transformers` that puts a classifier on the family which `model_type` names, if HLX reads that.
std::optional<std::string> classifierClassOf(const Settings &settings);

} // namespace hlx::transformer
