// Weights that are computed as they are written, so that an export holds one at a time.
#pragma once

#include "runtime/tensor/Safetensors.h"

namespace hlx {

using LazyWeights = std::map<std::string, LazyTensor>;

LazyTensor lazily(const std::string &name, const HostTensor &values);

/// The same for one of `weights`, which if it is FP8 gets its scales applied.
LazyTensor lazilyDecoded(const NamedTensors &weights, const std::string &name);

/// The weights with their floats converted. Fetching one fails if a value is too large for the type.
std::vector<LazyTensor> withFloatsAs(ElementType type, const LazyWeights &weights);

} // namespace hlx
