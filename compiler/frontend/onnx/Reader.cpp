// From protobuf to the structs of Graph.h, by way of libonnx's inliner.
#include "compiler/frontend/onnx/Proto.h"
#include "compiler/frontend/onnx/TorchRecords.h"

#include <onnx/defs/schema.h>
#include <onnx/inliner/inliner.h>

#include <set>

namespace hlx::importer {
namespace {

using ::onnx::AttributeProto;
using ::onnx::GraphProto;
using ::onnx::ModelProto;
using ::onnx::NodeProto;
using Nodes = google::protobuf::RepeatedPtrField<NodeProto>;

/// The newest opset whose changes the operator handlers know.
constexpr int64_t kMaxOpset = 27;

bool isDefaultDomain(const std::string &domain) { return domain.empty() || domain == "ai.onnx"; }

int64_t opsetOf(const ModelProto &model, const std::string &domain) {
  for (const auto &opset : model.opset_import())
    if (opset.domain() == domain || (isDefaultDomain(domain) && isDefaultDomain(opset.domain())))
      return opset.version();
  return 0;
}

template <typename Message>
std::string metadata(const Message &message, std::string_view key) {
  for (const auto &entry : message.metadata_props())
    if (entry.key() == key)
      return entry.value();
  return "";
}

/// Runs a step of libonnx, whose messages have several lines.
void guarded(const std::string &failure, const std::function<void()> &step) {
  try {
    step();
  } catch (const Refusal &) {
    throw;
  } catch (const std::exception &error) {
    std::string_view cause = error.what();
    constexpr std::string_view kEndOfAssertion = "` failed: ";
    if (size_t end = cause.find(kEndOfAssertion); end != std::string_view::npos)
      cause.remove_prefix(end + kEndOfAssertion.size());
    refuse(failure, ": ", printable(cause.substr(0, cause.find('\n'))));
  }
}

Port readPort(const ::onnx::ValueInfoProto &info) {
  Port port{info.name()};
  const auto &tensor = info.type().tensor_type();
  if (tensor.elem_type() != 0)
    port.type = elementTypeOf(tensor.elem_type(), inQuotes(info.name()));
  if (!tensor.has_shape())
    return port;
  port.shape.emplace();
  for (const auto &dim : tensor.shape().dim()) {
    // Some converters write -1 for an unknown size.
    bool isFixed = dim.has_dim_value() && dim.dim_value() >= 0;
    port.shape->push_back({isFixed ? std::optional(dim.dim_value()) : std::nullopt, dim.dim_param()});
  }
  return port;
}

void describePort(const Port &port, ::onnx::ValueInfoProto &info) {
  info.set_name(port.name);
  auto *tensor = info.mutable_type()->mutable_tensor_type();
  tensor->set_elem_type(onnxTypeOf(*port.type));
  auto *shape = tensor->mutable_shape();
  for (const Dimension &dimension : *port.shape)
    shape->add_dim()->set_dim_value(*dimension.size);
}

struct GraphReader {
  std::shared_ptr<const ModelProto> model;
  TensorReader &tensors;

  Attribute read(const AttributeProto &attribute) {
    switch (attribute.type()) {
    case AttributeProto::INT:
      return attribute.i();
    case AttributeProto::FLOAT:
      return double(attribute.f());
    case AttributeProto::STRING:
      return attribute.s();
    case AttributeProto::INTS:
      return std::vector<int64_t>(attribute.ints().begin(), attribute.ints().end());
    case AttributeProto::FLOATS:
      return std::vector<double>(attribute.floats().begin(), attribute.floats().end());
    case AttributeProto::TENSOR:
      return tensors.read(attribute.t(), model);
    case AttributeProto::GRAPH:
      return std::make_shared<const Graph>(read(attribute.g()));
    default:
      return {};
    }
  }

  Node read(const NodeProto &proto) {
    Node node{isDefaultDomain(proto.domain()) ? proto.op_type() : proto.domain() + "." + proto.op_type(),
              proto.name().empty() && proto.output_size() > 0 ? proto.output(0) : proto.name(),
              opsetOf(*model, proto.domain()),
              {proto.input().begin(), proto.input().end()},
              {proto.output().begin(), proto.output().end()}};
    for (const AttributeProto &attribute : proto.attribute())
      node.attributes[attribute.name()] = read(attribute);
    node.source = &proto;
    node.torch = parseTorchCall(metadata(proto, "pkg.torch.onnx.fx_node"));
    return node;
  }

  Graph read(const GraphProto &proto) {
    require(proto.sparse_initializer_size() == 0, "sparse initializers are not supported");
    Graph graph;
    graph.owner = model;
    std::map<std::string_view, const ::onnx::ValueInfoProto *> infos;
    for (const auto &info : proto.value_info())
      infos[info.name()] = &info;
    std::set<std::string_view> initialized;
    for (const auto &tensor : proto.initializer()) {
      require(initialized.insert(tensor.name()).second, "two initializers are named ", inQuotes(tensor.name()));
      constexpr std::string_view kFoldedFrom = "pkg.onnxscript.optimizer.folded_from";
      std::string foldedFrom = metadata(tensor, kFoldedFrom);
      if (auto info = infos.find(tensor.name()); foldedFrom.empty() && info != infos.end())
        foldedFrom = metadata(*info->second, kFoldedFrom);
      graph.initializers.push_back({tensor.name(), tensors.read(tensor, model), foldedFrom});
    }
    for (const auto &input : proto.input())
      if (!initialized.contains(input.name()))
        graph.inputs.push_back(readPort(input));
    for (const auto &output : proto.output())
      graph.outputs.push_back(readPort(output));
    for (const NodeProto &node : proto.node())
      graph.nodes.push_back(read(node));
    return graph;
  }
};

/// Counts the nodes that inlining would give, without inlining.
class NodeCounter {
public:
  explicit NodeCounter(const ModelProto &model) {
    for (const auto &function : model.functions())
      functions[{function.domain(), function.name(), function.overload()}].body = &function.node();
  }

  int64_t count(const Nodes &nodes, int depth = 0) {
    constexpr int kMaxDepth = 100;
    require(depth <= kMaxDepth, "a function calls itself, or calls are nested more than ", kMaxDepth, " deep");
    int64_t total = 0;
    for (const NodeProto &node : nodes) {
      ++total;
      if (auto found = functions.find({node.domain(), node.op_type(), node.overload()}); found != functions.end()) {
        Function &function = found->second;
        if (!function.size)
          function.size = count(*function.body, depth + 1);
        total += *function.size;
      }
      for (const AttributeProto &attribute : node.attribute())
        total += attribute.has_g() ? count(attribute.g().node(), depth + 1) : 0;
      require(total <= kMaxNodes, "the model has more than ", kMaxNodes, " nodes, which is the limit");
    }
    return total;
  }

private:
  struct Function {
    const Nodes *body = nullptr;
    std::optional<int64_t> size;
  };
  std::map<std::tuple<std::string, std::string, std::string>, Function> functions;
};

const ::onnx::OpSchema *schemaOf(const Node &node) {
  const std::string &domain = node.source->domain();
  return ::onnx::OpSchemaRegistry::Schema(node.source->op_type(), int(node.opset),
                                          isDefaultDomain(domain) ? "" : domain);
}

} // namespace

void Graph::forEachNode(const std::function<void(const Node &)> &visit) const {
  for (const Node &node : nodes) {
    visit(node);
    for (const auto &[name, attribute] : node.attributes)
      if (const auto *subgraph = std::get_if<std::shared_ptr<const Graph>>(&attribute))
        (*subgraph)->forEachNode(visit);
  }
}

OnnxModel readModel(const std::string &path) {
  std::shared_ptr<ModelProto> model = parseModel(path);
  std::string signature = metadata(model->graph(), "pkg.torch.export.ExportedProgram.graph_signature");
  OnnxModel result{{}, model->producer_name() == "pytorch", !signature.empty(), parseSignature(signature)};
  int64_t opset = opsetOf(*model, "");
  require(opset >= 0 && opset <= kMaxOpset, "opset ", opset, " is not supported; export with opset_version=", kMaxOpset,
          " or less");
  NodeCounter(*model).count(model->graph().node());
  if (model->functions_size() > 0)
    guarded("the local functions do not inline", [&] { ::onnx::inliner::InlineLocalFunctions(*model, true); });
  TensorReader tensors(path);
  result.graph = GraphReader{model, tensors}.read(model->graph());
  matchTorchInputs(result);
  restoreTrainingMode(result.graph);
  return result;
}

bool hasFunctionBody(const Node &node) {
  const ::onnx::OpSchema *schema = schemaOf(node);
  return schema && (schema->HasFunction() || schema->HasContextDependentFunction());
}

Graph expandFunctionBody(const Node &node, const std::vector<Port> &inputs) {
  const ::onnx::OpSchema &schema = *schemaOf(node);
  auto model = std::make_shared<ModelProto>();
  model->set_ir_version(::onnx::IR_VERSION);
  model->add_opset_import()->set_version(schema.domain().empty() ? node.opset : kMaxOpset - 1);
  if (!schema.domain().empty()) {
    auto *opset = model->add_opset_import();
    opset->set_domain(schema.domain());
    opset->set_version(node.opset);
  }
  GraphProto &graph = *model->mutable_graph();
  NodeProto &call = *graph.add_node() = *node.source;
  // The inliner knows no default attributes, and asks for the type of an input that is left out too.
  for (const auto &[name, attribute] : schema.attributes())
    if (attribute.default_value.has_type() && !node.attributes.contains(name))
      *call.add_attribute() = attribute.default_value;
  graph.add_value_info()->mutable_type();
  for (const Port &input : inputs)
    describePort(input, *graph.add_input());
  for (const std::string &output : node.outputs)
    if (!output.empty())
      graph.add_output()->set_name(output);

  guarded("its function does not expand", [&] {
    schema.Verify(*node.source);
    auto chosen = ::onnx::inliner::FunctionIdSet::Create({{schema.domain(), schema.Name()}});
    ::onnx::inliner::InlineSelectedFunctions(*model, *chosen, nullptr);
  });
  for (const NodeProto &expanded : model->graph().node())
    require(expanded.op_type() != schema.Name(), "ONNX has no function for it with these inputs and attributes");
  TensorReader tensors(".");
  return GraphReader{model, tensors}.read(model->graph());
}

} // namespace hlx::importer
