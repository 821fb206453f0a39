#pragma once

#include "runtime/tensor/HostTensor.h"

namespace hlx {

/// Writes a copy of an ONNX model in which `weights`, by user name, replace the initializers and their tied copies.
/// If the model has external data or outgrows one file, the tensors go to `outputPath` + ".data".
Status exportOnnx(const std::string &modelPath, const NamedTensors &weights, const std::string &outputPath);

} // namespace hlx
