// Tells parameters from constants, and undoes what exporters do to tied and to equal tensors.
#pragma once

#include "compiler/frontend/onnx/Graph.h"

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
  /// It was equal to another tensor. The file has an Identity node in its place, or else has `readers` take the other.
  bool wasMerged = false;
  /// The exporter computed it from other tensors, and did not keep those.
  bool wasFolded = false;
  /// The exporter wrote the parameter out once for each example of the batch, along the first axis.
  bool isRepeated = false;
  /// The first output of a node, and which of its inputs this weight is.
  std::vector<std::pair<std::string, size_t>> readers;

  /// The tensor, or the first of its repeats.
  HostTensor trainedPart() const;
};

struct Weights {
  /// The main graph's initializers, then the tensors that were merged into them.
  std::vector<Weight> all;
  /// Parameters of the PyTorch model of which the file has no trace.
  std::vector<std::string> lost;
  /// Attention biases that the exporter looked up in a table, so that their elements no longer share its entries.
  std::vector<std::string> foldedBiases;
};

/// Changes the graph, so that it reads the tensors that were merged as weights of their own.
Weights classifyWeights(OnnxModel &model);

/// The transpose of a matrix.
HostTensor transposed(const HostTensor &matrix);

} // namespace hlx::importer
