#pragma once

#include "compiler/frontend/huggingface/Families.h"
#include "runtime/tensor/HostTensor.h"

#include <filesystem>

namespace hlx::huggingface {

/// A model's folder: its config.json and its mapped weights.
struct Folder {
  static Result<Folder> open(const std::string &path);

  std::string file(std::string_view name) const { return (path / name).string(); }
  bool has(std::string_view name) const;

  std::filesystem::path path;
  JsonObject json;
  /// Its names are those of the tensors, with the prefix if they have it.
  Architecture architecture;
  bool hasPrefix = true;
  NamedTensors tensors;
  /// Stored tensors that are no weights, such as GPT-2's causal masks.
  std::vector<std::string> derivedTensors;
};

} // namespace hlx::huggingface
