// An ONNX model as plain structs, so that only the reader and the exporter need protobuf.
#pragma once

#include "compiler/frontend/onnx/Refusal.h"
#include "runtime/tensor/HostTensor.h"

#include <functional>
#include <variant>

namespace onnx {
class NodeProto;
} // namespace onnx

namespace hlx::importer {

inline constexpr int64_t kMinOpset = 13;
inline constexpr int64_t kMaxRank = 12;
inline constexpr int64_t kMaxAxisLength = INT32_MAX;
inline constexpr int64_t kMaxElements = int64_t(1) << 40;
/// Counts the nodes of functions and loops each time that they are expanded.
inline constexpr int64_t kMaxNodes = 1'000'000;

struct Graph;

/// `monostate` stands for the kinds that no supported operator takes.
using Attribute = std::variant<std::monostate, int64_t, double, std::string, std::vector<int64_t>, std::vector<double>,
                               HostTensor, std::shared_ptr<const Graph>>;

struct Node {
  /// The operator, after its domain unless that is the default one.
  std::string op;
  /// The node's name, or else that of its first output.
  std::string name;
  int64_t opset = 0;
  /// An empty name is an optional value that is left out.
  std::vector<std::string> inputs, outputs;
  std::map<std::string, Attribute> attributes;
  const ::onnx::NodeProto *source = nullptr;
};

/// A fixed size, or a symbolic one, which may lack a name.
struct Dimension {
  std::optional<int64_t> size;
  std::string name;
};

struct Port {
  std::string name;
  std::optional<ElementType> type;
  std::optional<std::vector<Dimension>> shape;
};

struct Initializer {
  std::string name;
  HostTensor tensor;
  /// The values from which the dynamo exporter computed it, as a Python list.
  std::string foldedFrom;
};

struct Graph {
  /// The main graph's inputs lack those that have an initializer.
  std::vector<Port> inputs, outputs;
  std::vector<Initializer> initializers;
  std::vector<Node> nodes;
  /// Keeps the nodes' sources alive.
  std::shared_ptr<const void> owner;

  /// Visits the nodes of subgraphs too.
  void forEachNode(const std::function<void(const Node &)> &visit) const;
};

struct OnnxModel {
  Graph graph;
  bool fromPyTorch = false;
  /// The dynamo exporter's list of parameters and buffers, or empty.
  std::string signature;
};

/// Reads a model with its external data, inlines its local functions and converts an old opset.
OnnxModel readModel(const std::string &path);

/// Whether the ONNX standard defines the node's operator by a function.
bool hasFunctionBody(const Node &node);
/// That function for inputs of these types. The graph's inputs and outputs are named as the node's.
Graph expandFunctionBody(const Node &node, const std::vector<Port> &inputs);

/// The element type with this number in ONNX. `what` is for the refusal of any other.
ElementType elementTypeOf(int64_t onnxType, const std::string &what);

/// Refuses a shape with a negative size or beyond the limits.
void checkShape(std::span<const int64_t> shape, const std::string &what);

} // namespace hlx::importer
