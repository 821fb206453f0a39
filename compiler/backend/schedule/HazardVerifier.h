#pragma once

#include "runtime/plan/Plan_generated.h"
#include "runtime/support/Status.h"

namespace hlx {

/// Fails if two dispatches with no barrier between them touch the same byte and one of them writes it. The validation
/// layer cannot see accesses through device addresses, so this checks the finished program instead. It shares no code
/// with the scheduler.
Status verifyHazards(const plan::ProgramT &program);

} // namespace hlx
