// Checks host tensors against a plan's, and converts them to and from the device's types.
#pragma once

#include "runtime/plan/PlanFile.h"

namespace hlx {

/// "input 'labels'"
std::string describeTensor(const plan::Tensor &tensor);
/// Like PlanFile::findTensor, but with a failure in place of null.
Result<const plan::Tensor *> requireTensor(const PlanFile &plan, plan::Role role, std::string_view name);

/// The shapes must be equal. Floats and integers do not stand in for each other, and 8-bit floats only for themselves,
/// since their scales are other tensors.
Status checkCompatible(const plan::Tensor &tensor, const HostTensor &value);

/// Keeps kernels inside the tables that an input indexes.
Status checkIndices(const plan::Tensor &tensor, ElementType deviceType, std::span<const std::byte> encoded);

/// Converts the elements of `value` from `first` on, until `target` is full. `target` is aligned to 4.
Status encode(const plan::Tensor &tensor, const HostTensor &value, uint64_t first, ElementType deviceType,
              std::span<std::byte> target);
/// Encodes a whole tensor and checks its indices.
Status encodeInput(const plan::Tensor &tensor, const HostTensor &value, ElementType deviceType,
                   std::span<std::byte> target);
Result<HostTensor> decode(const plan::Tensor &tensor, ElementType deviceType, std::vector<std::byte> bytes);

/// The type in which the host stages a tensor that the program does not place.
ElementType defaultDeviceType(ElementType type);

} // namespace hlx
