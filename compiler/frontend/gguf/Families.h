// How llama.cpp's architectures correspond to the families of compiler/models.
#pragma once

#include "runtime/support/Status.h"

namespace hlx::gguf {

struct Family {
  /// The value of `general.architecture`, and the start of the family's keys.
  std::string_view name;
  /// config.json's `model_type`.
  std::string_view modelType;

  /// llama.cpp rotates neighbouring elements of a head, so the file has the rows of Q and K in that order.
  bool pairsNeighbours = false;
  /// Whether a projection has a bias just if the file holds one.
  bool hasOptionalBiases = false;
  /// Whether tensors may hold a divisor for each rotary frequency.
  bool hasRotaryDivisors = false;
  /// Whether the embeddings, the scores, the branches and the logits have multipliers.
  bool hasMultipliers = false;
  bool hasScoreCap = false, hasLogitCap = false;
  bool hasDeltaNets = false;
  /// Whether every layer has experts, whose width has a key of its own.
  bool hasNarrowExperts = false;
  bool hasWindow = false;
  /// Unless the file says otherwise, each layer of this period has no window. Zero if all have one.
  int64_t fullPeriod = 0;
  /// No key holds Gemma's attention scale. llama.cpp knows the 27B models, whose scale differs, by their depth.
  int64_t depthOf27B = 0;

  std::string key(std::string_view rest) const { return joined(name, '.', rest); }
};

Result<const Family *> familyNamed(std::string_view name);
Result<const Family *> familyOfModelType(std::string_view modelType);

} // namespace hlx::gguf
