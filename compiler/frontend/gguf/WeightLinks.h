// Where each of a model's weights lies in a GGUF file, and how its values differ there.
//
// The model always has the values of the Hugging Face folder, so a checkpoint that was trained on one form of a model
// fits the other too.
#pragma once

#include "compiler/frontend/gguf/Description.h"
#include "compiler/frontend/gguf/Regrouping.h"

namespace hlx::gguf {

struct WeightLink {
  std::string nameInFile;
  /// Vectors, routers, filters and positions, which llama.cpp wants in f32.
  bool staysWide = false;
  /// From the model's order to the file's.
  Regrouping regrouping;
  /// The file has `(weight + offset) * factor`.
  double offset = 0, factor = 1;
  /// The file has `-exp(weight)`.
  bool isLogOfNegated = false;
  /// The model's matrix is `[in, out]`.
  bool isTransposed = false;
  /// An axis of size one that the file leaves out.
  std::optional<size_t> unitAxis;
  /// If not zero, the weight is a stack of this many matrices (ir/Stacks.h), which the file has as one tensor.
  int64_t experts = 0;

  Shape shapeInFile(Shape shape) const;
  /// Both keep the encoding, unless values change or blocks would be cut. Only a tensor that stays as it is costs no
  /// copy.
  HostTensor toModel(const HostTensor &stored) const;
  HostTensor toFile(const HostTensor &weight) const;
};

/// By the model's names. It covers every weight that the family can have, whether or not this model has it.
std::map<std::string, WeightLink> linkWeights(const Description &description);

} // namespace hlx::gguf
