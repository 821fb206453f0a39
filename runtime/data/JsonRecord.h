#pragma once

#include "runtime/support/Status.h"

#include <string_view>

namespace hlx::data {

/// One line of a JSON Lines file. The loss covers `text`, and `prompt` only leads up to it.
struct JsonRecord {
  std::string prompt;
  std::string text;
};

/// Reads an object with `text`, or with `prompt` and `completion`, in any letter case. Other keys are passed over.
Result<JsonRecord> parseJsonRecord(std::string_view line);

} // namespace hlx::data
