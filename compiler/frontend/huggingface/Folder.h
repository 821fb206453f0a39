#pragma once

#include "compiler/frontend/huggingface/JsonObject.h"
#include "compiler/models/families/Architecture.h"
#include "runtime/tensor/HostTensor.h"

#include <filesystem>

namespace hlx::huggingface {

/// A model's folder: its config.json and its mapped weights.
struct Folder {
  /// With `labels`, the model becomes a classifier into classes of those names.
  static Result<Folder> open(const std::string &path, const std::vector<std::string> &labels = {});

  std::string file(std::string_view name) const { return (path / name).string(); }
  bool has(std::string_view name) const;

  std::filesystem::path path;
  JsonObject json;
  /// Its names are those of the tensors, with their prefixes.
  transformer::Architecture architecture;
  /// Which of the family's prefixes the tensors have.
  transformer::NamePrefixes prefixes;
  /// The language model's weights. Empty for a folder that is trained from scratch.
  NamedTensors tensors;
  /// Those of the architecture's `otherModules`, which only an export needs.
  NamedTensors otherTensors;
  /// Stored tensors that the model does without, such as GPT-2's causal masks.
  std::vector<std::string> unusedTensors;
};

} // namespace hlx::huggingface
