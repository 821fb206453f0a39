#pragma once

#include "runtime/data/Record.h"

#include <array>

namespace hlx::data {

/// A prompt with its chosen answer, and the same prompt with its rejected one.
Result<std::array<Record, 2>> readPreference(const jinja::Value &fields, const Columns &columns);

} // namespace hlx::data
