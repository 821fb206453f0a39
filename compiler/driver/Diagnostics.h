#pragma once

#include "dialects/hlx/Ops.h"
#include "runtime/support/Status.h"

namespace hlx {

/// "error: node 'Add_3': message", with control characters escaped.
std::string describe(const mlir::Diagnostic &diagnostic);

/// Turns a failed status into an error diagnostic.
LogicalResult report(MLIRContext &context, const Status &status);

} // namespace hlx
