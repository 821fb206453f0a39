// Jinja, as `transformers` sets it up for chat templates: sandboxed, with trim_blocks, lstrip_blocks and loop controls.
// docs/chat.md lists what it has, and its limits.
#pragma once

#include "runtime/support/Status.h"
#include "runtime/text/jinja/Value.h"

namespace hlx::jinja {

struct Statement;

using Variables = std::vector<std::pair<std::string, Value>>;

class Template {
public:
  static Result<Template> parse(std::string_view source);

  /// Text that came from a variable keeps its origin. Threads may share a template.
  Result<Text> render(const Variables &variables) const;

private:
  std::shared_ptr<const std::vector<Statement>> body;
};

/// Refuses duplicate keys, and nesting of more than 100 levels.
Result<Value> parseJson(std::string_view json);

} // namespace hlx::jinja
