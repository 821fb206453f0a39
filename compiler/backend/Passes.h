// The passes of Passes.td.
#pragma once

#include "compiler/backend/target/OptionValues.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace hlx {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "compiler/backend/Passes.h.inc"

} // namespace hlx
