#pragma once

#include <string>
#include <vector>

namespace hlx {

/// Ends a growing text before the first of some strings, which may span tokens.
class StopStrings {
public:
  /// None may be empty.
  explicit StopStrings(std::vector<std::string> strings) : strings(std::move(strings)) {}

  /// The text that is now known to come before any of them. What may be the start of one is held back.
  std::string append(std::string_view text);
  /// What was held back, once the text has ended.
  std::string finish();
  bool hasStopped() const { return stopped; }

private:
  std::vector<std::string> strings;
  std::string held;
  bool stopped = false;
};

} // namespace hlx
