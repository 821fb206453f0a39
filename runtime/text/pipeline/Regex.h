#pragma once

#include "runtime/support/Status.h"

#include <cstdint>
#include <memory>
#include <string_view>

namespace hlx {

/// A Unicode pattern in the dialect of tokenizer.json, run by PCRE2. Threads may share one.
class Regex {
public:
  static Result<Regex> compile(std::string_view pattern);
  static Result<Regex> literal(std::string_view text);

  struct Match {
    size_t begin;
    size_t end;
  };
  /// The first non-empty match at or after `from` in valid UTF-8. Without one, both ends are the size of the text.
  Status find(std::string_view text, size_t from, Match &match) const;

private:
  static Result<Regex> compile(std::string_view pattern, uint32_t options);

  struct State;
  std::shared_ptr<State> state;
};

} // namespace hlx
