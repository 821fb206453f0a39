// The bytes of an ONNX model: its file, its tensors and their external data.
#pragma once

#include "compiler/frontend/onnx/Graph.h"

#include <onnx/onnx_pb.h>

namespace hlx::importer {

/// Parses text if the path ends in `.onnxtxt`, else binary.
std::shared_ptr<::onnx::ModelProto> parseModel(const std::string &path);

int onnxTypeOf(ElementType type);

/// Reads the tensors of one model, and maps each of its external files once.
class TensorReader {
public:
  explicit TensorReader(std::string modelPath) : modelPath(std::move(modelPath)) {}

  /// The result may point into `proto`, which `owner` keeps alive.
  HostTensor read(const ::onnx::TensorProto &proto, const std::shared_ptr<const void> &owner);

private:
  SharedBytes readExternal(const ::onnx::TensorProto &proto, uint64_t bytes);
  const SharedBytes &openExternal(const std::string &location);

  std::string modelPath;
  std::map<std::string, SharedBytes> files;
};

} // namespace hlx::importer
