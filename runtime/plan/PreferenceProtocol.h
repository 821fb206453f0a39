// What a plan that trains on preferences has beyond StepProtocol.h.
#pragma once

#include "runtime/plan/StepProtocol.h"

#include <string_view>

namespace hlx::step {

/// The model's inputs and `labels` take the chosen answers. Each has a twin with this prefix for the rejected ones.
inline constexpr const char *kRejectedPrefix = "rejected.";

inline bool isLabels(std::string_view inputName) {
  if (inputName.starts_with(kRejectedPrefix))
    inputName.remove_prefix(std::string_view(kRejectedPrefix).size());
  return inputName == kLabels;
}

/// A parameter that is no adapter has a frozen twin with this prefix, which keeps the values that training began with.
inline constexpr const char *kReferencePrefix = "$reference.";

} // namespace hlx::step
