#include "runtime/text/jinja/Text.h"

#include "runtime/text/jinja/Sandbox.h"

#include <algorithm>

namespace hlx::jinja {

Text::Text(std::string bytes) : bytes(std::move(bytes)) { spendBytes(size()); }

Text::Text(std::string bytes, int32_t origin) : Text(std::move(bytes)) {
  if (size() > 0)
    origins.push_back({0, size(), origin});
}

void Text::append(std::string_view plain) {
  spendBytes(plain.size());
  bytes += plain;
}

void Text::append(const Text &other, size_t begin, size_t end) {
  if (begin >= end)
    return;
  const size_t start = size();
  append(other.view().substr(begin, end - begin));
  for (auto run = std::ranges::upper_bound(other.origins, begin, {}, &Run::end);
       run != other.origins.end() && run->begin < end; ++run) {
    spendSteps();
    const Run moved{start + std::max(run->begin, begin) - begin, start + std::min(run->end, end) - begin, run->origin};
    if (!origins.empty() && origins.back().end == moved.begin && origins.back().origin == moved.origin)
      origins.back().end = moved.end;
    else
      origins.push_back(moved);
  }
}

Text Text::slice(size_t begin, size_t end) const {
  Text part;
  part.append(*this, begin, end);
  return part;
}

Text Text::rewritten(std::string replacement) const {
  return origins.empty() ? Text(std::move(replacement)) : Text(std::move(replacement), origins.front().origin);
}

} // namespace hlx::jinja
