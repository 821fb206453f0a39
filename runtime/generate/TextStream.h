#pragma once

#include <string>
#include <string_view>

namespace hlx {

/// Turns the bytes of tokens, which may split a character or make none, into valid UTF-8.
class TextStream {
public:
  /// For a terminal, control characters other than tabs and line ends become U+FFFD too.
  explicit TextStream(bool isForTerminal = false) : isForTerminal(isForTerminal) {}

  /// The text that `bytes` complete. Each malformed sequence becomes U+FFFD.
  std::string append(std::string_view bytes);
  /// U+FFFD if the bytes ended inside a character.
  std::string finish();

private:
  bool continuesPending(unsigned char byte) const;

  bool isForTerminal;
  /// The start of a character, and how long it will be.
  std::string pending;
  size_t length = 0;
};

} // namespace hlx
