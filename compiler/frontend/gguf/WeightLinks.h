// Where each of a model's weights lies in a GGUF file, and how its values differ there.
//
// The model always has the values of the Hugging Face folder, so a checkpoint that was trained on one form of a model
// fits the other too.
#pragma once

#include "compiler/frontend/gguf/Description.h"

namespace hlx::gguf {

struct WeightLink {
  std::string nameInFile;
  /// Vectors, routers and positions, which llama.cpp wants in f32.
  bool staysWide = false;
  /// If not zero, each head has this many rows, and the file alternates those of its two halves.
  int64_t headSize = 0;
  /// The file has `(weight + offset) * factor`.
  double offset = 0, factor = 1;
  /// The model's matrix is `[in, out]`.
  bool isTransposed = false;
  /// If not zero, the weight is a stack of this many matrices (ir/Stacks.h), which the file has as one tensor.
  int64_t experts = 0;

  /// Both keep the encoding, unless values change. Rows that move are copied; other tensors are not.
  HostTensor toModel(const HostTensor &stored) const;
  HostTensor toFile(const HostTensor &weight) const;
};

/// By the model's names. It covers every weight that the family can have, whether or not this model has it.
std::map<std::string, WeightLink> linkWeights(const Description &description);

} // namespace hlx::gguf
