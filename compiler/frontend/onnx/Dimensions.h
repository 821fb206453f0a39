#pragma once

#include "compiler/frontend/onnx/Graph.h"
#include "compiler/ir/Model.h"

namespace hlx::importer {

inline constexpr int64_t kDefaultBatch = 8;
inline constexpr int64_t kDefaultSequence = 128;

struct InputShapes {
  /// One for each input.
  std::vector<Shape> shapes;
  std::vector<BoundDimension> dimensions;
  bool usesDefaultSequence = false;
  /// Whether there are past keys and values, and all of them are empty.
  bool hasEmptyPast = false;
};

/// Gives each symbolic dimension of the inputs a size: the user's, or else a default for a batch, a sequence or a past.
InputShapes bindDimensions(const std::vector<Port> &inputs, const std::map<std::string, int64_t> &given,
                           int64_t defaultSequence);

} // namespace hlx::importer
