#pragma once

#include "runtime/tensor/HostTensor.h"

namespace hlx {

struct SafetensorsFile {
  NamedTensors tensors;
  std::map<std::string, std::string> metadata;
};

/// The tensors point into `bytes`. `name` is for messages.
Result<SafetensorsFile> parseSafetensors(const SharedBytes &bytes, const std::string &name);
Result<SafetensorsFile> readSafetensors(const std::string &path);
Status writeSafetensors(const std::string &path, const SafetensorsFile &file);

} // namespace hlx
