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

inline constexpr int64_t kMaxRank = 12;
inline constexpr int64_t kMaxAxisLength = INT32_MAX;
inline constexpr int64_t kMaxElements = int64_t(1) << 40;
/// Counts the nodes of functions and loops each time that they are expanded.
inline constexpr int64_t kMaxNodes = 1'000'000;

struct Graph;

/// `monostate` stands for the kinds that no supported operator takes.
using Attribute = std::variant<std::monostate, int64_t, double, std::string, std::vector<int64_t>, std::vector<double>,
                               HostTensor, std::shared_ptr<const Graph>>;

/// The call of a PyTorch function that a node computes, or helps to. Empty unless the dynamo exporter wrote the file.
struct TorchCall {
  std::string name;
  /// Such as `max.dim`.
  std::string target;
  /// As Python prints them, without spaces.
  std::vector<std::string> arguments;
  /// The names of the calls and stored tensors among the arguments, in order.
  std::vector<std::string> tensors;

  /// `max` stands for all its overloads, and `max.dim` for one.
  bool isOneOf(std::initializer_list<std::string_view> functions) const;
};

/// In `Node::torchInputs`, a number of the Python source.
inline constexpr const char *kLiteralArgument = "#";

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
  TorchCall torch;
  /// For each input, the one of `torch.tensors` that it stands for, where that shows.
  std::vector<std::string> torchInputs;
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

/// A parameter, buffer or constant of the PyTorch model.
struct StoredTensor {
  std::string name;
  bool isParameter = false;
};

struct OnnxModel {
  Graph graph;
  bool fromPyTorch = false;
  /// Whether the file has the dynamo exporter's list of stored tensors.
  bool hasSignature = false;
  /// That list, by the names that calls give them.
  std::map<std::string, StoredTensor> storedTensors;
};

/// Reads a model with its external data, and inlines its local functions.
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
