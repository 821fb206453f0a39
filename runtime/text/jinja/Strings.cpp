#include "runtime/text/jinja/Strings.h"

#include "runtime/text/jinja/Printing.h"
#include "runtime/text/unicode/Spaces.h"

#include <algorithm>

namespace hlx::jinja {
namespace {

/// How many bytes of the budget it costs to decode and classify one.
constexpr uint64_t kCostOfDecoding = 8;

template <typename T>
T valueOf(Result<T> result) {
  if (!result.ok())
    fail(result.status().message());
  return std::move(*result);
}

bool endsLine(char32_t code) {
  return (code >= '\n' && code <= '\r') || (code >= 0x1C && code <= 0x1E) || code == 0x85 || code == 0x2028 ||
         code == 0x2029;
}

} // namespace

utf8::Character characterAt(std::string_view text, size_t offset) {
  const utf8::Character character = utf8::firstCharacter(text.substr(offset));
  return character.length ? character : utf8::Character{0xFFFD, 1};
}

int64_t countCharacters(std::string_view text) {
  spendBytes(text.size());
  return std::ssize(text) - std::ranges::count_if(text, utf8::isContinuation);
}

size_t offsetOfCharacter(std::string_view text, int64_t index) {
  size_t offset = 0;
  while (offset < text.size() && (utf8::isContinuation(text[offset]) || index-- > 0))
    ++offset;
  return offset;
}

bool isPythonSpace(char32_t code) { return utf8::isSpace(code) || (code >= 0x1C && code <= 0x1F); }

unicode::Category categoryOf(char32_t code) { return valueOf(unicode::categoryOf(code)); }

bool isLetter(char32_t code) { return categoryOf(code) <= unicode::Category::OtherLetter; }

Search::Search(std::string_view text, std::string_view needle) : text(text), needle(needle) {
  spendBytes(text.size(), 1 + needle.size() / 64);
}

Text stripped(const Text &text, const Value &characters, Side side) {
  auto goes = [&](char32_t code) {
    spendBytes(kCostOfDecoding);
    if (!characters.isGiven())
      return isPythonSpace(code);
    std::string character;
    utf8::append(character, code);
    return Search(characters.view(), character).next(0) != std::string::npos;
  };
  const size_t begin = side == Side::Right ? 0 : leadingSpaceBytes(text.view(), goes);
  return text.slice(begin,
                    text.size() - (side == Side::Left ? 0 : trailingSpaceBytes(text.view().substr(begin), goes)));
}

Text inCase(const Text &text, unicode::Case wanted) {
  spendBytes(text.size(), kCostOfDecoding);
  return text.rewritten(valueOf(unicode::inCase(text.view(), wanted)));
}

Text capitalized(const Text &text) {
  const size_t second = offsetOfCharacter(text.view(), 1);
  Text result = inCase(text.slice(0, second), unicode::Case::Upper);
  result.append(inCase(text.slice(second, text.size()), unicode::Case::Lower));
  return result;
}

Text withCapitalWords(const Text &text, bool (*isInWord)(char32_t)) {
  Text result;
  for (size_t begin = 0, end = 0; begin < text.size(); begin = end) {
    spendSteps(2);
    end += std::max(leadingSpaceBytes(text.view().substr(begin), isInWord), characterAt(text.view(), begin).length);
    result.append(capitalized(text.slice(begin, end)));
  }
  return result;
}

Text replaced(const Text &text, std::string_view old, const Text &replacement, int64_t count) {
  const Search search(text.view(), old);
  Text result;
  size_t done = 0;
  for (size_t from = 0, found = 0; count != 0 && (found = search.next(from)) != std::string::npos; count -= count > 0) {
    spendSteps();
    result.append(text, done, found);
    result.append(replacement);
    done = found + old.size();
    from = old.empty() ? done + characterAt(text.view(), done).length : done;
  }
  result.append(text, done, text.size());
  return result;
}

Text repeated(const Text &text, int64_t count) {
  Text result;
  if (count <= 0 || text.size() == 0)
    return result;
  spendBytes(count, text.size() + kCostOfDecoding);
  for (int64_t i = 0; i < count; ++i)
    result.append(text);
  return result;
}

Text padded(const Text &text, int64_t width, char alignment, std::string_view fill) {
  const int64_t missing = std::max<int64_t>(std::max<int64_t>(width, 0) - countCharacters(text.view()), 0);
  const int64_t before = alignment == '<' ? 0 : alignment == '>' ? missing : missing / 2;
  const Text filler{std::string(fill)};
  Text result = repeated(filler, before);
  result.append(text);
  result.append(repeated(filler, missing - before));
  return result;
}

Text paddedWithZeros(const Text &text, int64_t width) {
  const int64_t sign = text.view().starts_with('-') || text.view().starts_with('+');
  Text result = text.slice(0, sign);
  result.append(padded(text.slice(sign, text.size()), std::max<int64_t>(width, 0) - sign, '>', "0"));
  return result;
}

Text joinedWith(const Text &separator, const Items &items) {
  spendSteps(items.size());
  Text result;
  for (const Value &item : items) {
    if (&item != items.data())
      result.append(separator);
    print(item, result);
  }
  return result;
}

Items linesOf(const Text &text, bool keepsEnds) {
  spendBytes(text.size(), kCostOfDecoding);
  Items lines;
  for (size_t begin = 0, next = 0; begin < text.size(); begin = next) {
    const size_t end =
        begin + leadingSpaceBytes(text.view().substr(begin), [](char32_t code) { return !endsLine(code); });
    next = end + (text.view().substr(end).starts_with("\r\n") ? 2 : characterAt(text.view(), end).length);
    lines.emplace_back(text.slice(begin, keepsEnds ? std::min(next, text.size()) : end));
  }
  return lines;
}

} // namespace hlx::jinja
