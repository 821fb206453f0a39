#include "runtime/text/jinja/Lexer.h"

#include "runtime/support/Text.h"
#include "runtime/text/jinja/Sandbox.h"
#include "runtime/text/jinja/Strings.h"
#include "runtime/text/unicode/Spaces.h"

#include <algorithm>
#include <charconv>

namespace hlx::jinja {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kNameCharacters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";

bool isIn(std::string_view set, char character) { return set.find(character) != set.npos; }

/// Jinja reads every line end as a newline, and drops the last one.
std::string withPlainLineEnds(std::string_view source) {
  std::string text;
  for (size_t i = 0; i < source.size(); ++i)
    if (!source.substr(i).starts_with("\r\n"))
      text += source[i] == '\r' ? '\n' : source[i];
  if (text.ends_with('\n'))
    text.pop_back();
  return text;
}

class Lexer {
public:
  explicit Lexer(std::string_view text) : source(withPlainLineEnds(text)) {}

  std::vector<Token> run() && try {
    while (position < source.size()) {
      size_t tag = source.find('{', position);
      while (tag != source.npos && !isIn("{%#", at(tag + 1)))
        tag = source.find('{', tag + 1);
      readDataUntil(std::min(tag, source.size()));
      if (tag != source.npos)
        readTag();
    }
    add(Token::End, "");
    return std::move(tokens);
  } catch (const Error &error) {
    throw Error(error.what(), line);
  }

private:
  char at(size_t offset) const { return offset < source.size() ? source[offset] : '\0'; }
  std::string_view rest(size_t from) const { return std::string_view(source).substr(std::min(from, source.size())); }
  size_t afterSpaces(size_t from) const { return from + leadingSpaceBytes(rest(from), isPythonSpace); }
  size_t afterAll(std::string_view set, size_t from) const {
    return std::min(source.find_first_not_of(set, from), source.size());
  }
  void add(Token::Kind kind, std::string text) { tokens.push_back({kind, std::move(text), line}); }

  void moveTo(size_t next) {
    line += static_cast<int>(std::ranges::count(rest(position).substr(0, next - position), '\n'));
    position = next;
  }

  /// `{%-` strips all white space before it. A statement or a comment strips its indentation, unless it has a `+`.
  void readDataUntil(size_t tag) {
    const std::string_view data = rest(position).substr(0, tag - position);
    size_t kept = data.size() - trailingSpaceBytes(data, isPythonSpace);
    if (at(tag + 2) != '-') {
      const size_t lineStart = data.rfind('\n') + 1;
      const bool startsLine = lineStart > 0 || position == 0 || source[position - 1] == '\n';
      const bool isIndented = isIn("%#", at(tag + 1)) && at(tag + 2) != '+' && startsLine && kept <= lineStart;
      kept = isIndented ? lineStart : data.size();
    }
    if (kept > 0)
      add(Token::Data, std::string(data.substr(0, kept)));
    moveTo(tag);
  }

  size_t insideOfTag(size_t tag) const { return tag + 2 + isIn("-+", at(tag + 2)); }

  /// Where the text goes on if `closing` is at `from`, or zero. A statement or a comment takes the newline after it.
  size_t afterClosing(size_t from, std::string_view closing, bool takesNewline) const {
    const char sign = at(from);
    const size_t begin = from + (sign == '-' || (sign == '+' && closing != "}}")), end = begin + closing.size();
    if (!rest(begin).starts_with(closing))
      return 0;
    return sign == '-' ? afterSpaces(end) : end + (takesNewline && sign != '+' && at(end) == '\n');
  }

  /// The same for a whole statement of one word.
  size_t afterStatement(size_t tag, std::string_view word, bool takesNewline) const {
    const size_t begin = afterSpaces(insideOfTag(tag));
    return rest(begin).starts_with(word) ? afterClosing(afterSpaces(begin + word.size()), "%}", takesNewline) : 0;
  }

  void readTag() {
    const char kind = at(position + 1);
    if (kind == '#')
      return skipComment();
    if (const size_t next = kind == '%' ? afterStatement(position, "raw", false) : 0)
      return readRaw(next);
    add(Token::Symbol, {'{', kind});
    moveTo(insideOfTag(position));
    const std::string closing = kind == '{' ? "}}" : "%}";
    for (int openBraces = 0;;) {
      moveTo(afterSpaces(position));
      if (const size_t next = openBraces > 0 ? 0 : afterClosing(position, closing, kind == '%')) {
        add(Token::Symbol, closing);
        return moveTo(next);
      }
      if (position == source.size())
        fail("a tag lacks its '", closing, "'");
      openBraces += (at(position) == '{') - (at(position) == '}');
      readToken();
    }
  }

  void skipComment() {
    const size_t begin = insideOfTag(position), end = source.find("#}", begin);
    if (end == source.npos)
      fail("a comment lacks its '#}'");
    moveTo(afterClosing(end - (end > begin && isIn("-+", at(end - 1))), "#}", true));
  }

  void readRaw(size_t begin) {
    moveTo(begin);
    for (size_t tag = source.find("{%", begin); tag != source.npos; tag = source.find("{%", tag + 1))
      if (const size_t next = afterStatement(tag, "endraw", true)) {
        readDataUntil(tag);
        return moveTo(next);
      }
    fail("'raw' lacks its 'endraw'");
  }

  void readToken() {
    const char first = at(position);
    if (first == '"' || first == '\'')
      return readString();
    Token::Kind kind = Token::Symbol;
    size_t end = position + 1;
    if (isIn(kDigits, first)) {
      kind = Token::Number;
      end = endOfNumber();
    } else if (isIn(kNameCharacters, first)) {
      kind = Token::Name;
      end = afterAll(kNameCharacters, position);
    } else if ((isIn("=!<>", first) && at(end) == '=') || (isIn("*/", first) && at(end) == first)) {
      ++end;
    } else if (!isIn("+-*/%~[](){}<>=.:|,", first)) {
      fail("unexpected character ", inQuotes(rest(position).substr(0, characterAt(source, position).length)));
    }
    add(kind, source.substr(position, end - position));
    moveTo(end);
  }

  size_t endOfNumber() const {
    auto afterDigits = [&](size_t from) { return afterAll("0123456789_", from); };
    size_t end = afterDigits(position);
    if (at(position - 1) == '.') // As in `pairs.0.1`
      return end;
    if (at(end) == '.' && isIn(kDigits, at(end + 1)))
      end = afterDigits(end + 1);
    if (const size_t exponent = end + 1 + isIn("+-", at(end + 1)); isIn("eE", at(end)) && isIn(kDigits, at(exponent)))
      end = afterDigits(exponent);
    return end;
  }

  void readString() {
    std::string text;
    size_t next = position + 1;
    while (at(next) != at(position)) {
      if (next >= source.size())
        fail("a string lacks its closing quote");
      if (source[next++] == '\\')
        next = readEscape(next, text);
      else
        text += source[next - 1];
    }
    add(Token::String, std::move(text));
    moveTo(next + 1);
  }

  /// `from` is after the backslash. Returns where the escape ends.
  size_t readEscape(size_t from, std::string &text) const {
    constexpr std::string_view kLetters = "ntrabfv\\'\"", kMeanings = "\n\t\r\a\b\f\v\\'\"";
    const char letter = at(from);
    if (isIn(kLetters, letter))
      text += kMeanings[kLetters.find(letter)];
    if (isIn(kLetters, letter) || letter == '\n')
      return from + 1;
    const bool isOctal = isIn("01234567", letter);
    if (!isOctal && !isIn("xuU", letter)) {
      text += '\\';
      return from;
    }
    const size_t count = isOctal ? 3 : letter == 'x' ? 2 : letter == 'u' ? 4 : 8;
    const std::string_view digits = rest(from + !isOctal).substr(0, count);
    uint32_t code = 0;
    const size_t used =
        std::from_chars(digits.data(), digits.data() + digits.size(), code, isOctal ? 8 : 16).ptr - digits.data();
    if ((!isOctal && used < count) || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000))
      fail("the escape ", inQuotes(joined("\\", letter, digits)), " is no character");
    utf8::append(text, code);
    return from + !isOctal + used;
  }

  const std::string source;
  size_t position = 0;
  int line = 1;
  std::vector<Token> tokens;
};

} // namespace

std::vector<Token> splitIntoTokens(std::string_view source) { return Lexer(source).run(); }

const Token &TokenStream::peek(size_t ahead) const { return tokens[std::min(position + ahead, tokens.size() - 1)]; }

const Token &TokenStream::take() { return tokens[std::min(position++, tokens.size() - 1)]; }

bool TokenStream::sees(std::string_view word, size_t ahead) const {
  const Token &token = peek(ahead);
  return (token.kind == Token::Name || token.kind == Token::Symbol) && token.text == word;
}

bool TokenStream::skips(std::string_view word) {
  const bool isNext = sees(word);
  position += isNext;
  return isNext;
}

void TokenStream::expect(std::string_view word) {
  if (!skips(word))
    failExpecting(inQuotes(word));
}

const std::string &TokenStream::expectName() {
  if (peek().kind != Token::Name)
    failExpecting("a name");
  return take().text;
}

void TokenStream::failExpecting(std::string_view expected) const {
  fail("expected ", expected, ", but got ", peek().kind == Token::End ? "the end" : inQuotes(peek().text));
}

} // namespace hlx::jinja
