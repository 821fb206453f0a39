#include "runtime/generate/StopStrings.h"

#include <algorithm>
#include <utility>

namespace hlx {

std::string StopStrings::append(std::string_view text) {
  if (stopped)
    return "";
  held += text;
  size_t end = held.npos;
  for (const std::string &stop : strings)
    end = std::min(end, held.find(stop));
  stopped = end != held.npos;
  if (stopped)
    return std::exchange(held, {}).substr(0, end);

  auto mayStartAt = [&](size_t place) {
    const std::string_view rest = std::string_view(held).substr(place);
    return std::ranges::any_of(strings, [&](const std::string &stop) { return stop.starts_with(rest); });
  };
  for (end = 0; end < held.size() && !mayStartAt(end);)
    ++end;
  return std::exchange(held, held.substr(end)).substr(0, end);
}

std::string StopStrings::finish() { return std::exchange(held, {}); }

} // namespace hlx
