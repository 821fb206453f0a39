#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace hlx::jinja {

/// A UTF-8 string that remembers where its parts came from, through whatever a template does to it.
class Text {
public:
  /// Bytes that came from one origin, whose meaning is up to the caller.
  struct Run {
    size_t begin, end;
    int32_t origin;
  };

  Text() = default;
  explicit Text(std::string bytes);
  Text(std::string bytes, int32_t origin);

  std::string_view view() const { return bytes; }
  size_t size() const { return bytes.size(); }
  /// In order, and none is empty. The template's own text is in no run.
  const std::vector<Run> &runs() const { return origins; }

  void append(std::string_view plain);
  void append(const Text &other) { append(other, 0, other.size()); }
  void append(const Text &other, size_t begin, size_t end);
  Text slice(size_t begin, size_t end) const;
  /// Other bytes that were made from these, and so all have their first origin.
  Text rewritten(std::string replacement) const;

  /// Set by the filters `safe` and `escape`. Adding a plain string to such a one escapes it for HTML.
  bool isMarkup = false;

private:
  std::string bytes;
  std::vector<Run> origins;
};

} // namespace hlx::jinja
