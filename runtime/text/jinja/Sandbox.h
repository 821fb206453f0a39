// Bounds the time, memory and depth of a rendering. Inside the library a failure is an exception, which Template turns
// into a Status.
#pragma once

#include "runtime/support/Status.h"
#include "runtime/text/jinja/Value.h"

#include <stdexcept>

namespace hlx::jinja {

struct Error : std::runtime_error {
  explicit Error(const std::string &message, int line = 0) : std::runtime_error(message), line(line) {}
  /// In the template, or zero if not known yet.
  int line;
};

template <typename... Parts>
[[noreturn, gnu::cold]] void fail(const Parts &...parts) {
  throw Error(joined(parts...));
}

/// While one lives, the functions below count against its limits on this thread.
class Sandbox {
public:
  Sandbox();
  Sandbox(const Sandbox &) = delete;
  ~Sandbox();

  /// An object lives as long as the sandbox, so objects may refer to each other in circles.
  template <typename Kind, typename... Parts>
  static Kind &make(Parts &&...parts) {
    return static_cast<Kind &>(keep(std::make_unique<Kind>(std::forward<Parts>(parts)...)));
  }

private:
  static Object &keep(std::unique_ptr<Object> object);
  std::vector<std::unique_ptr<Object>> objects;
};

/// Counts bytes that are about to be written or searched. One budget bounds both time and memory.
void spendBytes(uint64_t count, uint64_t times = 1);
/// Counts small steps, such as visiting or copying a value.
void spendSteps(uint64_t count = 1);

/// One level of recursion, in parsing or in rendering.
class Nesting {
public:
  Nesting();
  Nesting(const Nesting &) = delete;
  ~Nesting();
};

} // namespace hlx::jinja
