// A model's architecture, from and to the keys of a GGUF file.
#pragma once

#include "compiler/frontend/gguf/Families.h"
#include "compiler/models/families/Architecture.h"
#include "runtime/tensor/gguf/File.h"

namespace hlx::gguf {

/// Tensors that are settings rather than weights: a divisor for each rotary frequency.
inline constexpr const char *kDivisors = "rope_freqs.weight";
inline constexpr const char *kShortDivisors = "rope_factors_short.weight", *kLongDivisors = "rope_factors_long.weight";

struct Description {
  const Family *family = nullptr;
  /// Its weights have the names that they have in a Hugging Face folder.
  transformer::Architecture architecture;
  /// What the file's queries are multiplied by, to make up for an attention scale that no key can hold.
  double queryFactor = 1;
  /// For the user: what was ignored or changed.
  std::vector<std::string> warnings;
};

/// Reads the metadata as llama.cpp does. It also looks at which tensors there are, and at the embedding's shape.
Result<Description> readDescription(const File &file);

/// Adds the keys and the tensors of divisors to `file`. Refuses a model that llama.cpp would compute otherwise.
Result<Description> writeDescription(std::string_view modelType, const transformer::Architecture &architecture,
                                     File &file);

} // namespace hlx::gguf
