// The executor's side of CheckProtocol.h.
#pragma once

#include "runtime/executor/SessionState.h"

namespace hlx {

bool isCheck(const plan::Tensor &tensor);

/// The checks that the entry writes.
std::vector<const plan::Tensor *> checksOf(const Session::State &session, const plan::Entry &entry);

/// The error that a check stands for.
Status failureOf(const plan::Tensor &check);

} // namespace hlx
