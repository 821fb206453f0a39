#pragma once

#include "compiler/backend/codegen/KernelContext.h"

namespace hlx {

/// Equal for kernels that get the same code, as those of a model's layers do: they have the same attributes and ops,
/// and their tensors the same types and layouts.
using KernelKey = std::vector<intptr_t>;

KernelKey keyOf(const KernelContext &context);

} // namespace hlx
