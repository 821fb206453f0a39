#pragma once

#include <cstdio>
#include <optional>
#include <sstream>
#include <string>
#include <utility>

namespace hlx {

namespace detail {

template <typename T>
concept PlainPart = std::is_arithmetic_v<T> || std::is_convertible_v<const T &, std::string_view>;

/// The same text as a stream gives.
template <PlainPart T>
void appendPart(std::string &text, const T &part) {
  if constexpr (std::is_floating_point_v<T>) {
    char digits[32];
    std::snprintf(digits, sizeof digits, "%g", double(part));
    text += digits;
  } else if constexpr (std::is_same_v<T, char>) {
    text += part;
  } else if constexpr (std::is_arithmetic_v<T>) {
    text += std::to_string(part);
  } else {
    text += std::string_view(part);
  }
}

} // namespace detail

/// Joins anything that streams into one string. Text and numbers need no stream, whose locale code would double the
/// size of the executor library.
template <typename... Parts>
std::string joined(const Parts &...parts) {
  if constexpr ((detail::PlainPart<Parts> && ...)) {
    std::string text;
    (detail::appendPart(text, parts), ...);
    return text;
  } else {
    std::ostringstream text;
    (text << ... << parts);
    return std::move(text).str();
  }
}

/// Success, or a failure with a one-line cause.
class [[nodiscard]] Status {
public:
  Status() = default;

  template <typename... Parts>
  static Status error(const Parts &...parts) {
    Status status;
    status.cause = joined(parts...);
    return status;
  }

  bool ok() const { return !cause; }
  /// Only for a failure.
  const std::string &message() const { return *cause; }

private:
  std::optional<std::string> cause;
};

/// A value, or the failure that prevented it.
template <typename T>
class [[nodiscard]] Result {
public:
  Result(T result) : value(std::move(result)) {}
  Result(Status status) : failure(std::move(status)) {}

  bool ok() const { return value.has_value(); }
  const Status &status() const { return failure; }
  T &operator*() { return *value; }
  const T &operator*() const { return *value; }
  T *operator->() { return &*value; }
  const T *operator->() const { return &*value; }

private:
  std::optional<T> value;
  Status failure;
};

} // namespace hlx

/// Returns a failed Status from the enclosing function.
#define HLX_TRY(expression)                                                                                            \
  do {                                                                                                                 \
    if (::hlx::Status hlxStatus = (expression); !hlxStatus.ok())                                                       \
      return hlxStatus;                                                                                                \
  } while (false)

#define HLX_PASTE_TOKENS(a, b) a##b
#define HLX_PASTE(a, b) HLX_PASTE_TOKENS(a, b)

/// `HLX_ASSIGN(auto file, open(path));` takes a Result's value, or returns its failure.
// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define HLX_ASSIGN(target, expression)                                                                                 \
  auto HLX_PASTE(hlxResult, __LINE__) = (expression);                                                                  \
  if (!HLX_PASTE(hlxResult, __LINE__).ok())                                                                            \
    return HLX_PASTE(hlxResult, __LINE__).status();                                                                    \
  target = std::move(*HLX_PASTE(hlxResult, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)
