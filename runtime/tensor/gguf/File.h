// GGUF, the file format of llama.cpp: metadata, a table of tensors, and their aligned bytes.
#pragma once

#include "runtime/tensor/Safetensors.h"
#include "runtime/tensor/gguf/Metadata.h"

namespace hlx::gguf {

struct File {
  Metadata metadata;
  /// Shapes are row-major, which is the reverse of the file's order.
  NamedTensors tensors;
};

/// Whether the file can be read, and starts with the letters GGUF.
bool startsAsGguf(const std::string &path);
/// One file, or one part of a split one. The result points into `bytes`. `name` is for messages.
Result<File> parseFile(const SharedBytes &bytes, const std::string &name);
/// Maps a file. Any part of a split file stands for the whole, whose metadata then has no `split.` keys.
Result<File> readFile(const std::string &path);

/// Fetches the tensors one at a time, in their order, and converts each to its type in pieces.
Status writeFile(const std::string &path, const Metadata &metadata, const std::vector<LazyTensor> &tensors);

} // namespace hlx::gguf
