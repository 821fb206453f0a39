#pragma once

#include "runtime/executor/BaseModel.h"

namespace hlx {

using WeightValues = std::map<const plan::Tensor *, HostTensor>;

/// Checks a tensor's value and adds it. A wider value for an FP8 weight is quantized, and adds its scales too.
Status addValue(const PlanFile &plan, const plan::Tensor &tensor, const HostTensor &value, WeightValues &values);

/// Matches a safetensors file to a plan's weights, as Session::loadWeights describes. Needs no device.
Result<WeightValues> readWeights(const BaseModel &base, const std::string &path);

/// Safetensors has no block types, and quantising decoded values again would change them. So a checkpoint holds such a
/// weight as bytes, whose type the plan knows.
HostTensor blocksToBytes(const HostTensor &value);
void bytesToBlocks(const PlanFile &plan, NamedTensors &tensors);

} // namespace hlx
