#pragma once

#include "runtime/tensor/HostTensor.h"

#include <functional>

namespace hlx {

struct SafetensorsFile {
  NamedTensors tensors;
  std::map<std::string, std::string> metadata;
};

/// The tensors point into `bytes`. `name` is for messages.
Result<SafetensorsFile> parseSafetensors(const SharedBytes &bytes, const std::string &name);
Result<SafetensorsFile> readSafetensors(const std::string &path);
Status writeSafetensors(const std::string &path, const SafetensorsFile &file);

/// A tensor whose data is fetched only when it is written, so that a large file needs little memory.
struct LazyTensor {
  std::string name;
  ElementType type;
  Shape shape;
  std::function<Result<HostTensor>()> fetch;
};

Status writeSafetensors(const std::string &path, std::vector<LazyTensor> tensors,
                        const std::map<std::string, std::string> &metadata);

} // namespace hlx
