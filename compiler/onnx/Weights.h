// Tells parameters from constants, and undoes what exporters do to tied and to equal tensors.
#pragma once

#include "compiler/onnx/Graph.h"

namespace hlx::importer {

struct Weight {
  enum Kind { Parameter, Tied, Constant };

  std::string name;
  HostTensor tensor;
  Kind kind = Constant;
  std::string reason;
  /// The name that it had in PyTorch, where the file shows it; else `name`.
  std::string origin;
  /// For a tied weight, the index of its parameter.
  size_t parameter = 0;
  bool isTransposed = false;
  /// The file has an Identity node in its place, because it was equal to another tensor.
  bool wasMerged = false;
};

struct Weights {
  /// The main graph's initializers, then the tensors that were merged into them.
  std::vector<Weight> all;
  /// Parameters of the PyTorch model of which the file has no trace.
  std::vector<std::string> lost;
};

/// Removes from the graph the Identity nodes that become weights.
Weights classifyWeights(OnnxModel &model);

/// The transpose of a matrix.
HostTensor transposed(const HostTensor &matrix);

} // namespace hlx::importer
