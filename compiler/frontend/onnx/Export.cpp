#include "compiler/frontend/onnx/Export.h"

#include "compiler/frontend/onnx/Proto.h"
#include "compiler/frontend/onnx/Weights.h"

#include <filesystem>
#include <set>

namespace hlx {
namespace importer {
namespace {

using ::onnx::GraphProto;
using ::onnx::TensorProto;
using Nodes = google::protobuf::RepeatedPtrField<::onnx::NodeProto>;

void collectTensors(GraphProto &graph, std::vector<TensorProto *> &tensors);

void collectTensors(Nodes &nodes, std::vector<TensorProto *> &tensors) {
  for (auto &node : nodes)
    for (auto &attribute : *node.mutable_attribute()) {
      if (attribute.has_t())
        tensors.push_back(attribute.mutable_t());
      if (attribute.has_g())
        collectTensors(*attribute.mutable_g(), tensors);
    }
}

void collectTensors(GraphProto &graph, std::vector<TensorProto *> &tensors) {
  for (TensorProto &tensor : *graph.mutable_initializer())
    tensors.push_back(&tensor);
  collectTensors(*graph.mutable_node(), tensors);
}

void clearData(TensorProto &tensor) {
  tensor.clear_raw_data();
  tensor.clear_float_data();
  tensor.clear_double_data();
  tensor.clear_int32_data();
  tensor.clear_int64_data();
  tensor.clear_uint64_data();
  tensor.clear_external_data();
  tensor.clear_data_location();
}

void addEntry(TensorProto &tensor, const std::string &key, const std::string &value) {
  auto *entry = tensor.add_external_data();
  entry->set_key(key);
  entry->set_value(value);
}

HostTensor repeated(HostTensor part, int64_t count) {
  std::vector<std::byte> bytes;
  for (int64_t copy = 0; copy < count; ++copy)
    bytes.insert(bytes.end(), part.data.bytes.begin(), part.data.bytes.end());
  part.shape[0] = count;
  part.data = SharedBytes::adopt(std::move(bytes));
  return part;
}

class Exporter {
public:
  Exporter(const std::string &modelPath, const NamedTensors &trained)
      : trained(trained), model(parseModel(modelPath)), reader(modelPath) {
    OnnxModel source = readModel(modelPath);
    weights = classifyWeights(source).all;
    for (const Weight &weight : weights)
      if (weight.kind != Weight::Constant && trained.contains(parameterOf(weight)->name))
        replaced[weight.name] = &weight;
    require(!replaced.empty() || trained.empty(), "none of the weights belongs to this model");
    restoreMerged();
  }

  void write(const std::string &path) {
    std::vector<TensorProto *> tensors;
    collectTensors(*model->mutable_graph(), tensors);
    size_t initializers = model->graph().initializer_size();
    for (auto &function : *model->mutable_functions())
      collectTensors(*function.mutable_node(), tensors);
    if (needsDataFile(tensors)) {
      dataName = std::filesystem::path(path).filename().string() + ".data";
      dataFile = orRefuse(AtomicFile::create(path + ".data"));
    }
    for (size_t index = 0; index < tensors.size(); ++index) {
      TensorProto &tensor = *tensors[index];
      if (auto found = replaced.find(tensor.name()); index < initializers && found != replaced.end())
        store(tensor, newValue(*found->second));
      else if (dataFile)
        store(tensor, reader.read(tensor, model));
    }

    std::string bytes;
    require(model->SerializeToString(&bytes), "the graph does not fit in an ONNX file");
    AtomicFile file = orRefuse(AtomicFile::create(path));
    orRefuse(file.write(bytes));
    if (dataFile)
      orRefuse(dataFile->commit());
    orRefuse(file.commit());
  }

private:
  const Weight *parameterOf(const Weight &weight) const {
    return weight.kind == Weight::Tied ? &weights[weight.parameter] : &weight;
  }

  /// Tensors that the exporter merged have been trained apart, so each needs an initializer again.
  void restoreMerged() {
    GraphProto &graph = *model->mutable_graph();
    std::set<std::string> restored;
    std::map<std::string, ::onnx::NodeProto *> producers;
    for (auto &node : *graph.mutable_node())
      if (node.output_size() > 0)
        producers[node.output(0)] = &node;
    for (const Weight &weight : weights) {
      if (!weight.wasMerged)
        continue;
      restored.insert(weight.name);
      for (const auto &[output, input] : weight.readers) {
        require(producers.contains(output) && int(input) < producers[output]->input_size(), "the merged tensor ",
                inQuotes(weight.name), " is used inside a function; export the model with optimize=False");
        producers[output]->set_input(int(input), weight.name);
      }
      replaced.try_emplace(weight.name, &weight);
      TensorProto &tensor = *graph.add_initializer();
      tensor.set_name(weight.name);
      tensor.set_data_type(onnxTypeOf(weight.tensor.type));
      tensor.mutable_dims()->Assign(weight.tensor.shape.begin(), weight.tensor.shape.end());
      addedBytes += weight.tensor.data.bytes.size();
    }
    Nodes &nodes = *graph.mutable_node();
    auto isRestored = [&](const auto &node) { return node.output_size() == 1 && restored.contains(node.output(0)); };
    nodes.erase(std::remove_if(nodes.begin(), nodes.end(), isRestored), nodes.end());
  }

  bool needsDataFile(const std::vector<TensorProto *> &tensors) const {
    constexpr size_t kMaxInlineBytes = INT32_MAX - (1 << 24);
    return model->ByteSizeLong() + addedBytes > kMaxInlineBytes ||
           std::ranges::any_of(tensors, [](const TensorProto *tensor) { return tensor->external_data_size() > 0; });
  }

  HostTensor newValue(const Weight &weight) const {
    const Weight &parameter = *parameterOf(weight);
    auto found = trained.find(parameter.name);
    if (found == trained.end())
      return weight.tensor;
    Shape shape = parameter.trainedPart().shape;
    require(found->second.shape == shape, "the weight ", inQuotes(parameter.name), " has the shape ",
            describeShape(found->second.shape), ", but the model's has ", describeShape(shape));
    HostTensor value = orRefuse(found->second.convertedTo(weight.tensor.type));
    if (parameter.isRepeated)
      return repeated(value, parameter.tensor.shape[0]);
    return weight.isTransposed ? transposed(value) : value;
  }

  /// `value` may point into `tensor`.
  void store(TensorProto &tensor, const HostTensor &value) {
    // Runtimes read shapes and other small tensors while they load the graph, and can map those that are aligned.
    constexpr size_t kMinExternalBytes = 1024, kAlignment = 4096;
    size_t size = value.data.bytes.size();
    if (!dataFile || size < kMinExternalBytes) {
      std::string bytes(value.data.text());
      clearData(tensor);
      tensor.set_raw_data(std::move(bytes));
      return;
    }
    size_t padding = (kAlignment - dataBytes % kAlignment) % kAlignment;
    orRefuse(dataFile->write(std::string(padding, '\0')));
    orRefuse(dataFile->write(value.data.bytes));
    clearData(tensor);
    tensor.set_data_location(TensorProto::EXTERNAL);
    addEntry(tensor, "location", dataName);
    addEntry(tensor, "offset", std::to_string(dataBytes + padding));
    addEntry(tensor, "length", std::to_string(size));
    dataBytes += padding + size;
  }

  const NamedTensors &trained;
  /// As it is in the file: in its own opset, and with its functions.
  std::shared_ptr<::onnx::ModelProto> model;
  TensorReader reader;
  std::vector<Weight> weights;
  std::map<std::string, const Weight *> replaced;
  size_t addedBytes = 0;

  std::optional<AtomicFile> dataFile;
  std::string dataName;
  size_t dataBytes = 0;
};

} // namespace
} // namespace importer

Status exportOnnx(const std::string &modelPath, const NamedTensors &weights, const std::string &outputPath) {
  try {
    importer::Exporter(modelPath, weights).write(outputPath);
    return {};
  } catch (const importer::Refusal &refusal) {
    return Status::error("cannot export ", printable(modelPath), ": ", refusal.what());
  }
}

} // namespace hlx
