#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hlx::jinja {

struct Token {
  /// `Data` is text outside tags. The brackets of tags, such as `{%`, are symbols.
  enum Kind { Data, Name, Number, String, Symbol, End };
  Kind kind;
  /// Of a string, with its escapes resolved.
  std::string text;
  int line;
};

/// Drops comments, and the white space that tags control. The last token is `End`.
std::vector<Token> splitIntoTokens(std::string_view source);

/// Reads tokens one by one.
class TokenStream {
public:
  explicit TokenStream(std::vector<Token> tokens) : tokens(std::move(tokens)) {}

  const Token &peek(size_t ahead = 0) const;
  const Token &take();
  /// Whether a name or a symbol is next.
  bool sees(std::string_view word, size_t ahead = 0) const;
  /// Takes it if it is.
  bool skips(std::string_view word);
  void expect(std::string_view word);
  const std::string &expectName();
  [[noreturn]] void failExpecting(std::string_view expected) const;

private:
  std::vector<Token> tokens;
  size_t position = 0;
};

} // namespace hlx::jinja
