#pragma once

#include "test/onnx/TextModel.h"

namespace hlx::test {

/// A temporary `.onnx` file with the dynamo exporter's records, which the text format cannot hold. A node's name in
/// `graph` is its call, as in `["gate = sigmoid.default(%detach,)"] y = Sigmoid(x)`. Calls take the parameter `a.b` as
/// `%p_a_b`, and the buffer `c` as `%b_c`.
struct DynamoModel {
  DynamoModel(const std::string &graph, const std::vector<std::string> &parameters,
              const std::vector<std::string> &buffers = {});
  DynamoModel(const DynamoModel &) = delete;
  ~DynamoModel() { std::filesystem::remove(path); }

  std::string path;
};

} // namespace hlx::test
