#include "test/onnx/DynamoModel.h"

#include "compiler/frontend/onnx/Proto.h"

namespace hlx::test {
namespace {

void record(auto &message, const std::string &key, const std::string &value) {
  auto *entry = message.add_metadata_props();
  entry->set_key(key);
  entry->set_value(value);
}

std::string signatureOf(const std::vector<std::string> &names, const char *prefix, const char *kind) {
  std::string lines;
  for (const std::string &name : names) {
    std::string placeholder = prefix + name;
    std::ranges::replace(placeholder, '.', '_');
    lines += joined(placeholder, ": ", kind, " target='", name, "'\n");
  }
  return lines;
}

} // namespace

DynamoModel::DynamoModel(const std::string &graph, const std::vector<std::string> &parameters,
                         const std::vector<std::string> &buffers) {
  TextModel text(graph, 20, "pytorch");
  std::shared_ptr<::onnx::ModelProto> model = importer::parseModel(text.path);
  record(*model->mutable_graph(), "pkg.torch.export.ExportedProgram.graph_signature",
         "\n# inputs\n" + signatureOf(parameters, "p_", "PARAMETER") + signatureOf(buffers, "b_", "BUFFER"));
  for (::onnx::NodeProto &node : *model->mutable_graph()->mutable_node()) {
    std::string call = node.name();
    size_t equals = call.find(" = "), bracket = call.find('(');
    if (equals != std::string::npos)
      record(node, "pkg.torch.onnx.fx_node",
             joined("%", call.substr(0, equals), " : [num_users=1] = call_function[target=torch.ops.aten.",
                    call.substr(equals + 3, bracket - equals - 3), "](args = ", call.substr(bracket),
                    ", kwargs = {})"));
  }
  path = text.path + ".onnx";
  EXPECT_TRUE(writeFile(path, model->SerializeAsString()).ok());
}

} // namespace hlx::test
