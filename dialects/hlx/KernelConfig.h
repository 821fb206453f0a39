// The attributes of KernelConfig.td. Only the backend includes this.
#pragma once

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"

#include "dialects/hlx/KernelConfigDialect.h.inc"
#include "dialects/hlx/KernelConfigEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "dialects/hlx/KernelConfig.h.inc"
