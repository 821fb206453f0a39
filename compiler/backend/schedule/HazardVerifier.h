#pragma once

#include "runtime/plan/Plan_generated.h"
#include "runtime/support/Status.h"

#include <map>

namespace hlx {

/// A binding that touches only the first `rowBytes` of each `pitch` in its range.
struct BoundRows {
  uint64_t rowBytes = 0, pitch = 0;
};

/// By dispatch, and by the position among its bindings. A plan does not record this.
using RowsOfBindings = std::map<std::pair<const plan::DispatchT *, size_t>, BoundRows>;

/// Fails if two dispatches with no barrier between them touch the same byte and one of them writes it. The validation
/// layer cannot see accesses through device addresses, so this checks the finished program instead. It shares no code
/// with the scheduler.
Status verifyHazards(const plan::ProgramT &program, const RowsOfBindings &rows = {});

} // namespace hlx
