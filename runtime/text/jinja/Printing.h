// Values as Python writes them.
#pragma once

#include "runtime/text/jinja/Builtins.h"

#include <optional>

namespace hlx::jinja {

/// `str(value)`. An undefined value is empty.
void print(const Value &value, Text &output);
Text printed(const Value &value);
/// `repr(value)`
void represent(const Value &value, Text &output);

/// The options of `json.dumps`.
struct JsonStyle {
  bool asciiOnly = false;
  bool sortsKeys = false;
  std::optional<std::string> indent;
  std::string itemSeparator = ", ", keySeparator = ": ";
};
Text toJson(const Value &value, const JsonStyle &style = {});

Text escapeHtml(const Text &text);

/// `pattern % values`
Text formatWithPercent(const Text &pattern, const Value &values);
/// `pattern.format(arguments)`
Text formatWithBraces(const Text &pattern, const Arguments &arguments);

} // namespace hlx::jinja
