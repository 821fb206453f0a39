#pragma once

#include "runtime/tensor/HostTensor.h"

namespace hlx {

/// Writes a copy of a Hugging Face folder, in f32, with the `trained` weights in place of its own. The caller
/// has checked their names and shapes against the folder's model.
Status exportHuggingFace(const std::string &folder, const NamedTensors &trained, const std::string &destination);

/// Writes the LoRA adapters among `trained` as PEFT does. `scale` is alpha over the rank.
Status exportPeft(const std::string &folder, const NamedTensors &trained, double scale, const std::string &destination);

} // namespace hlx
