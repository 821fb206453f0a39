#pragma once

#include "runtime/support/Status.h"
#include "runtime/support/Text.h"

#include <stdexcept>

namespace hlx::importer {

/// Why a model cannot be used. Nearly every line of an operator's handler can find a fault, and libonnx throws too, so
/// this folder throws. importOnnx and exportOnnx catch.
struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <typename... Parts>
[[noreturn]] void refuse(const Parts &...parts) {
  throw Refusal(joined(parts...));
}

template <typename... Parts>
void require(bool condition, const Parts &...parts) {
  if (!condition)
    refuse(parts...);
}

inline void orRefuse(const Status &status) {
  if (!status.ok())
    throw Refusal(status.message());
}

template <typename T>
T orRefuse(Result<T> result) {
  orRefuse(result.status());
  return std::move(*result);
}

} // namespace hlx::importer
