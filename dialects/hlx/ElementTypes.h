// Between MLIR's element types and those of host tensors and plans.
#pragma once

#include "mlir/IR/Types.h"
#include "runtime/plan/ElementType_generated.h"

namespace hlx {

plan::ElementType hostElement(mlir::Type type);

/// For a type that a device can store: a float of 32 bits or fewer, or a 32-bit integer.
mlir::Type storedElement(plan::ElementType type, mlir::MLIRContext *context);

} // namespace hlx
