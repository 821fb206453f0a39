// The methods of Python's strings.
#include "runtime/text/jinja/Operators.h"
#include "runtime/text/jinja/Printing.h"
#include "runtime/text/jinja/Strings.h"
#include "runtime/text/unicode/Spaces.h"

#include <algorithm>

namespace hlx::jinja {
namespace {

constexpr size_t kNotFound = std::string::npos;

template <Side Which>
Value strip(const Value &self, const Arguments &arguments) {
  return stripped(self.text(), arguments.bind("chars")[0], Which);
}

template <unicode::Case Wanted>
Value changeCase(const Value &self, const Arguments &) {
  return inCase(self.text(), Wanted);
}

/// Takes parts from the side `from`, until `cuts` have been made.
Items splitAtSpaces(const Text &text, uint64_t cuts, Side from) {
  spendBytes(text.size(), 8);
  const bool isLeft = from == Side::Left;
  size_t begin = 0, end = text.size();
  auto take = [&](bool (*belongs)(char32_t)) {
    const std::string_view rest = text.view().substr(begin, end - begin);
    const size_t size = isLeft ? leadingSpaceBytes(rest, belongs) : trailingSpaceBytes(rest, belongs);
    const size_t start = isLeft ? std::exchange(begin, begin + size) : (end -= size);
    return text.slice(start, start + size);
  };
  Items parts;
  for (take(isPythonSpace); begin < end && parts.size() < cuts; take(isPythonSpace))
    parts.emplace_back(take([](char32_t code) { return !isPythonSpace(code); }));
  if (begin < end)
    parts.emplace_back(text.slice(begin, end));
  return parts;
}

Items splitAt(const Text &text, std::string_view separator, uint64_t cuts, Side from) {
  if (separator.empty())
    fail("the separator is empty");
  const Search search(text.view(), separator);
  Items parts;
  size_t begin = 0, end = text.size();
  while (parts.size() < cuts) {
    const size_t found = from == Side::Left ? search.next(begin) : search.previous(end);
    if (found == kNotFound)
      break;
    const size_t after = found + separator.size();
    parts.emplace_back(from == Side::Left ? text.slice(std::exchange(begin, after), found)
                                          : text.slice(after, std::exchange(end, found)));
  }
  parts.emplace_back(text.slice(begin, end));
  return parts;
}

template <Side From>
Value split(const Value &self, const Arguments &arguments) {
  const auto [separator, limit] = arguments.bind("sep", "maxsplit");
  const uint64_t cuts = limit.isGiven() && limit.integer() >= 0 ? limit.integer() : UINT64_MAX;
  Items parts =
      separator.isGiven() ? splitAt(self.text(), separator.view(), cuts, From) : splitAtSpaces(self.text(), cuts, From);
  if (From == Side::Right)
    std::ranges::reverse(parts);
  return parts;
}

template <Side From>
Value partition(const Value &self, const Arguments &arguments) {
  const auto [separator] = arguments.bind("sep");
  const Items found = splitAt(self.text(), separator.view(), 1, From);
  Items parts = found.size() == 2 ? Items{found[0], separator, found[1]} : Items{self, "", ""};
  if (From == Side::Right)
    std::ranges::reverse(parts);
  return {std::move(parts), ListKind::Tuple};
}

bool hasAffix(std::string_view text, std::string_view affix, Side side) {
  spendBytes(affix.size() + 8);
  return side == Side::Left ? text.starts_with(affix) : text.ends_with(affix);
}

Value between(const Value &text, const Value &start, const Value &end) {
  return start.isGiven() || end.isGiven() ? slice(text, start, end, nullptr) : text;
}

template <Side Which>
Value hasAnyAffix(const Value &self, const Arguments &arguments) {
  const auto [affixes, start, end] = arguments.bind("affix", "start", "end");
  const Value text = between(self, start, end);
  auto matches = [&](const Value &affix) { return hasAffix(text.view(), affix.view(), Which); };
  return affixes.is(Value::List) ? std::ranges::any_of(affixes.items(), matches) : matches(affixes);
}

template <Side Which>
Value removeAffix(const Value &self, const Arguments &arguments) {
  const auto [affix] = arguments.bind("affix");
  const size_t size = hasAffix(self.view(), affix.view(), Which) ? affix.view().size() : 0, whole = self.view().size();
  return Which == Side::Left ? self.text().slice(size, whole) : self.text().slice(0, whole - size);
}

template <Side From, bool MustFind>
Value find(const Value &self, const Arguments &arguments) {
  const auto [needle, start, end] = arguments.bind("sub", "start", "end");
  const Value text = between(self, start, end);
  const Search search(text.view(), needle.view());
  const size_t found = From == Side::Left ? search.next(0) : search.previous(kNotFound);
  if (found == kNotFound && MustFind)
    fail("the substring is not found");
  if (found == kNotFound)
    return int64_t{-1};
  const int64_t skipped = start.isGiven() ? countCharacters(slice(self, nullptr, start, nullptr).view()) : 0;
  return skipped + countCharacters(text.view().substr(0, found));
}

Value count(const Value &self, const Arguments &arguments) {
  const auto [needle, start, end] = arguments.bind("sub", "start", "end");
  const Value text = between(self, start, end);
  if (needle.view().empty())
    return countCharacters(text.view()) + 1;
  return int64_t{std::ssize(splitAt(text.text(), needle.view(), UINT64_MAX, Side::Left)) - 1};
}

Value replaceMethod(const Value &self, const Arguments &arguments) {
  const auto [old, replacement, limit] = arguments.bind("old", "new", "count");
  return replaced(self.text(), old.view(), replacement.text(), limit.isGiven() ? limit.integer() : -1);
}

template <char Alignment>
Value justify(const Value &self, const Arguments &arguments) {
  const auto [width, given] = arguments.bind("width", "fillchar");
  const std::string_view fill = given.isGiven() ? given.view() : " ";
  // Python's center() puts an odd space on the left if the width is odd, and otherwise on the right.
  if (const int64_t size = countCharacters(self.view());
      Alignment == '^' && width.integer() > size && width.integer() % 2 && size % 2 == 0)
    return padded(padded(self.text(), size + 1, '>', fill), width.integer(), '^', fill);
  return padded(self.text(), width.integer(), Alignment, fill);
}

template <bool (*Accepts)(char32_t)>
Value consistsOf(const Value &self, const Arguments &) {
  spendBytes(self.view().size(), 8);
  return self.isTrue() && leadingSpaceBytes(self.view(), Accepts) == self.view().size();
}

bool isDigit(char32_t code) { return categoryOf(code) == unicode::Category::Digit; }
bool isNumeric(char32_t code) { return isDigit(code) || categoryOf(code) == unicode::Category::OtherNumber; }
bool isAlphanumeric(char32_t code) { return isLetter(code) || isNumeric(code); }
bool hasCase(char32_t code) { return categoryOf(code) <= unicode::Category::UpperCase; }

template <unicode::Case Wanted, unicode::Case Opposite>
Value isInCase(const Value &self, const Arguments &) {
  return inCase(self.text(), Wanted).view() == self.view() && inCase(self.text(), Opposite).view() != self.view();
}

Value splitLines(const Value &self, const Arguments &arguments) {
  return linesOf(self.text(), arguments.bind("keepends")[0].isTrue());
}

Value joinMethod(const Value &self, const Arguments &arguments) {
  return joinedWith(self.text(), iterate(arguments.bind("iterable")[0]).items());
}

Value fillWithZeros(const Value &self, const Arguments &arguments) {
  return paddedWithZeros(self.text(), arguments.bind("width")[0].integer());
}

Value formatMethod(const Value &self, const Arguments &arguments) { return formatWithBraces(self.text(), arguments); }
Value capitalizeMethod(const Value &self, const Arguments &) { return capitalized(self.text()); }
Value titleMethod(const Value &self, const Arguments &) { return withCapitalWords(self.text(), hasCase); }

using enum Side;
using enum unicode::Case;

constexpr NamedBuiltin kMethods[] = {{"strip", strip<Both>},
                                     {"lstrip", strip<Left>},
                                     {"rstrip", strip<Right>},
                                     {"split", split<Left>},
                                     {"rsplit", split<Right>},
                                     {"splitlines", splitLines},
                                     {"partition", partition<Left>},
                                     {"rpartition", partition<Right>},
                                     {"startswith", hasAnyAffix<Left>},
                                     {"endswith", hasAnyAffix<Right>},
                                     {"removeprefix", removeAffix<Left>},
                                     {"removesuffix", removeAffix<Right>},
                                     {"find", find<Left, false>},
                                     {"rfind", find<Right, false>},
                                     {"index", find<Left, true>},
                                     {"rindex", find<Right, true>},
                                     {"count", count},
                                     {"replace", replaceMethod},
                                     {"join", joinMethod},
                                     {"format", formatMethod},
                                     {"lower", changeCase<Lower>},
                                     {"upper", changeCase<Upper>},
                                     {"capitalize", capitalizeMethod},
                                     {"title", titleMethod},
                                     {"ljust", justify<'<'>},
                                     {"rjust", justify<'>'>},
                                     {"center", justify<'^'>},
                                     {"zfill", fillWithZeros},
                                     {"isspace", consistsOf<isPythonSpace>},
                                     {"isalpha", consistsOf<isLetter>},
                                     {"isdigit", consistsOf<isDigit>},
                                     {"isdecimal", consistsOf<isDigit>},
                                     {"isnumeric", consistsOf<isNumeric>},
                                     {"isalnum", consistsOf<isAlphanumeric>},
                                     {"islower", isInCase<Lower, Upper>},
                                     {"isupper", isInCase<Upper, Lower>}};

} // namespace

Builtin findStringMethod(std::string_view name) { return findBuiltin(kMethods, name); }

} // namespace hlx::jinja
