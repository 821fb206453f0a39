#include "runtime/text/unicode/Unicode.h"

#include "runtime/support/OptionalLibrary.h"
#include "runtime/support/Utf8.h"

#include <algorithm>
#include <utf8proc.h>
#include <vector>

namespace hlx::unicode {
namespace {

/// U+FDFA has the longest decomposition, of 18.
constexpr size_t kLongestDecomposition = 32;

struct Utf8proc {
  decltype(&utf8proc_decompose_char) decompose;
  decltype(&utf8proc_normalize_utf32) compose;
  decltype(&utf8proc_get_property) propertyOf;
  decltype(&utf8proc_tolower) toLower;
  decltype(&utf8proc_toupper) toUpper;
};

Result<Utf8proc> loadUtf8proc() {
  HLX_ASSIGN(SharedLibrary library, openOptionalLibrary("libutf8proc.so.3", "text that is not ASCII"));
  const Utf8proc functions{library.find<decltype(Utf8proc::decompose)>("utf8proc_decompose_char"),
                           library.find<decltype(Utf8proc::compose)>("utf8proc_normalize_utf32"),
                           library.find<decltype(Utf8proc::propertyOf)>("utf8proc_get_property"),
                           library.find<decltype(Utf8proc::toLower)>("utf8proc_tolower"),
                           library.find<decltype(Utf8proc::toUpper)>("utf8proc_toupper")};
  if (!functions.decompose || !functions.compose || !functions.propertyOf || !functions.toLower || !functions.toUpper)
    return Status::error("libutf8proc.so.3 lacks a function that HLX needs");
  return functions;
}

const Result<Utf8proc> &utf8proc() {
  static const Result<Utf8proc> functions = loadUtf8proc();
  return functions;
}

char32_t takeCharacter(std::string_view &text) {
  const utf8::Character character = utf8::firstCharacter(text);
  text.remove_prefix(std::max<size_t>(character.length, 1));
  return character.code;
}

/// Sorts each run of combining marks by class. utf8proc's own sort is quadratic in the length of a run.
void orderMarks(std::vector<utf8proc_int32_t> &codes, const Utf8proc &library) {
  auto classOf = [&](utf8proc_int32_t code) { return library.propertyOf(code)->combining_class; };
  for (auto begin = codes.begin(); begin != codes.end();) {
    auto end = std::find_if(begin, codes.end(), [&](utf8proc_int32_t code) { return classOf(code) == 0; });
    if (end - begin > 1)
      std::ranges::stable_sort(begin, end, {}, classOf);
    begin = end == codes.end() ? end : end + 1;
  }
}

Category asciiCategoryOf(char32_t code) {
  if (code >= 'a' && code <= 'z')
    return Category::LowerCase;
  if (code >= 'A' && code <= 'Z')
    return Category::UpperCase;
  if (code >= '0' && code <= '9')
    return Category::Digit;
  return code < ' ' || code == 0x7F ? Category::Unprintable : Category::Other;
}

} // namespace

bool isAscii(std::string_view text) {
  return std::ranges::all_of(text, [](char byte) { return static_cast<uint8_t>(byte) < 0x80; });
}

Result<std::string> normalized(std::string_view text, NormalForm form) {
  if (isAscii(text))
    return std::string(text);
  HLX_TRY(utf8proc().status());
  const Utf8proc &library = *utf8proc();
  const bool composes = form == NormalForm::Nfc || form == NormalForm::Nfkc;
  const bool isCompatibility = form == NormalForm::Nfkc || form == NormalForm::Nfkd;
  const auto options = static_cast<utf8proc_option_t>( // NOLINT(clang-analyzer-optin.core.EnumCastOutOfRange): flags
      UTF8PROC_STABLE | (composes ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) | (isCompatibility ? UTF8PROC_COMPAT : 0));

  std::vector<utf8proc_int32_t> codes;
  while (!text.empty()) {
    utf8proc_int32_t parts[kLongestDecomposition];
    const utf8proc_ssize_t count = library.decompose(takeCharacter(text), parts, std::size(parts), options, nullptr);
    if (count < 0 || count > std::ssize(parts))
      return Status::error("Unicode normalisation failed with utf8proc's error ", count);
    codes.insert(codes.end(), parts, parts + count);
  }
  orderMarks(codes, library);
  if (composes)
    codes.resize(std::max<utf8proc_ssize_t>(0, library.compose(codes.data(), std::ssize(codes), options)));

  std::string result;
  for (utf8proc_int32_t code : codes)
    utf8::append(result, code);
  return result;
}

Result<std::string> inCase(std::string_view text, Case wanted) {
  const bool lowers = wanted == Case::Lower;
  std::string result;
  while (!text.empty()) {
    const char32_t code = takeCharacter(text);
    if (code < 0x80) {
      const bool flips = asciiCategoryOf(code) == (lowers ? Category::UpperCase : Category::LowerCase);
      result += static_cast<char>(flips ? code ^ ('a' - 'A') : code);
    } else if (code == (lowers ? U'İ' : U'ß')) {
      // The two letters in common use that become two characters. utf8proc maps one to one.
      result += lowers ? "i\u0307" : "SS";
    } else {
      HLX_TRY(utf8proc().status());
      utf8::append(result, (lowers ? utf8proc()->toLower : utf8proc()->toUpper)(code));
    }
  }
  return result;
}

Result<Category> categoryOf(char32_t code) {
  if (code < 0x80)
    return asciiCategoryOf(code);
  HLX_TRY(utf8proc().status());
  const int category = utf8proc()->propertyOf(code)->category;
  switch (category) {
  case UTF8PROC_CATEGORY_LL:
    return Category::LowerCase;
  case UTF8PROC_CATEGORY_LU:
    return Category::UpperCase;
  case UTF8PROC_CATEGORY_LT:
  case UTF8PROC_CATEGORY_LM:
  case UTF8PROC_CATEGORY_LO:
    return Category::OtherLetter;
  case UTF8PROC_CATEGORY_ND:
    return Category::Digit;
  case UTF8PROC_CATEGORY_NL:
  case UTF8PROC_CATEGORY_NO:
    return Category::OtherNumber;
  default:
    // The separators and then the "other" categories come last.
    return category == UTF8PROC_CATEGORY_CN || category >= UTF8PROC_CATEGORY_ZS ? Category::Unprintable
                                                                                : Category::Other;
  }
}

} // namespace hlx::unicode
