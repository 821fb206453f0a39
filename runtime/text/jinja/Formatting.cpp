// Python's two ways to fill in a pattern.
#include "runtime/support/Text.h"
#include "runtime/text/jinja/Operators.h"
#include "runtime/text/jinja/Printing.h"
#include "runtime/text/jinja/Strings.h"

#include <charconv>

namespace hlx::jinja {
namespace {

constexpr int64_t kMaxPrecision = 100;

struct Format {
  char fill = ' ';
  /// '<', '>' or '^'. Zero is the default of the value's kind.
  char alignment = 0;
  bool showsPlus = false;
  int64_t width = 0, precision = -1;
  char type = 0;
};

bool take(std::string_view &text, char wanted) {
  const bool isThere = text.starts_with(wanted);
  text.remove_prefix(isThere);
  return isThere;
}

/// Zero if there is none.
int64_t takeNumber(std::string_view &text) {
  uint32_t number = 0;
  text.remove_prefix(std::from_chars(text.data(), text.data() + text.size(), number).ptr - text.data());
  return number;
}

/// The end that both kinds share: [+][0][width][.precision][type]
void takeFormat(std::string_view &text, Format &format) {
  format.showsPlus = take(text, '+');
  if (take(text, '0'))
    format.fill = '0';
  format.width = takeNumber(text);
  if (take(text, '.'))
    format.precision = takeNumber(text);
  if (text.empty())
    return;
  format.type = text[0];
  text.remove_prefix(1);
  if (std::string_view("srdixXofeEgG").find(format.type) == text.npos)
    fail("the format ", inQuotes({&format.type, 1}), " is not supported");
}

Text formatNumber(const Value &value, const Format &format) {
  if (format.precision > kMaxPrecision)
    fail("a format has more than ", kMaxPrecision, " digits");
  const std::string start = format.showsPlus ? "%+" : "%";
  if (format.type == 'd' || format.type == 'i')
    return Text(formatted((start + "lld").c_str(), static_cast<long long>(truncated(value))));
  if (format.type == 'x' || format.type == 'X' || format.type == 'o') {
    const auto bits = static_cast<unsigned long long>(value.integer());
    return Text(formatted(joined(value.integer() < 0 ? "-%ll" : "%ll", format.type).c_str(),
                          value.integer() < 0 ? -bits : bits));
  }
  return Text(formatted(joined(start, ".*", format.type).c_str(), static_cast<int>(format.precision), value.number()));
}

Text applyFormat(const Value &value, Format format) {
  if (!format.type && value.is(Value::Float) && format.precision >= 0)
    format.type = 'g';
  Text text;
  if (format.type && format.type != 's' && format.type != 'r') {
    text = formatNumber(value, format);
  } else {
    (format.type == 'r' ? represent : print)(value, text);
    if (format.precision >= 0)
      text = slice(text, nullptr, format.precision, nullptr).text();
  }
  if (format.fill == '0' && !format.alignment)
    return paddedWithZeros(text, format.width);
  return padded(text, format.width,
                format.alignment   ? format.alignment
                : value.isNumber() ? '>'
                                   : '<',
                {&format.fill, 1});
}

/// `field` is what stands between the braces: [name][!conversion][:format]
Text formatField(std::string_view field, const Arguments &arguments, size_t &nextIndex) {
  std::string_view name = field.substr(0, field.find_first_of("!:")), rest = field.substr(name.size());
  const Value *value = nullptr;
  if (name.find_first_not_of("0123456789") != name.npos)
    value = arguments.findNamed(name);
  else if (const size_t index = name.empty() ? nextIndex++ : takeNumber(name); index < arguments.positional.size())
    value = &arguments.positional[index];
  if (!value)
    fail("there is no argument for the field ", inQuotes(field));

  Format format;
  const bool represents = take(rest, '!') && !take(rest, 's') && take(rest, 'r');
  if (take(rest, ':')) {
    constexpr std::string_view kAlignments = "<>^";
    if (rest.size() > 1 && kAlignments.find(rest[1]) != kAlignments.npos)
      take(rest, format.fill = rest[0]);
    if (!rest.empty() && kAlignments.find(rest[0]) != kAlignments.npos)
      take(rest, format.alignment = rest[0]);
    takeFormat(rest, format);
  }
  if (!rest.empty())
    fail("the field ", inQuotes(field), " is not supported");
  if (represents)
    format.type = 'r';
  return applyFormat(*value, format);
}

} // namespace

Text formatWithPercent(const Text &pattern, const Value &values) {
  const Items given =
      values.is(Value::List) && values.listKind() == ListKind::Tuple ? values.items() : Items(1, values);
  Text result;
  size_t used = 0, done = 0;
  for (size_t percent = 0; (percent = pattern.view().find('%', done)) != std::string::npos;) {
    spendSteps();
    result.append(pattern, done, percent);
    std::string_view rest = pattern.view().substr(percent + 1);
    if (take(rest, '%')) {
      result.append("%");
    } else {
      const Value *value = nullptr;
      if (const size_t close = take(rest, '(') ? rest.find(')') : rest.npos; close != rest.npos) {
        value = values.find(rest.substr(0, close));
        rest.remove_prefix(close + 1);
      } else if (used < given.size()) {
        value = &given[used++];
      }
      Format format{.alignment = take(rest, '-') ? '<' : rest.starts_with('0') ? '\0' : '>'};
      takeFormat(rest, format);
      if (!value || !format.type)
        fail("the pattern ", inQuotes(pattern.view()), " is incomplete, or lacks an argument");
      result.append(applyFormat(*value, format));
    }
    done = pattern.size() - rest.size();
  }
  if (used < given.size() && !values.is(Value::Dict))
    fail("the pattern ", inQuotes(pattern.view()), " does not use all its arguments");
  result.append(pattern, done, pattern.size());
  return result;
}

Text formatWithBraces(const Text &pattern, const Arguments &arguments) {
  const std::string_view text = pattern.view();
  Text result;
  size_t nextIndex = 0, done = 0;
  for (size_t brace = 0; (brace = text.find_first_of("{}", done)) != text.npos;) {
    spendSteps();
    if (text.substr(brace + 1).starts_with(text[brace])) {
      result.append(pattern, done, brace + 1);
      done = brace + 2;
      continue;
    }
    const size_t close = text.find('}', brace);
    if (close == text.npos || close == brace)
      fail("the pattern ", inQuotes(text), " has a single brace");
    result.append(pattern, done, brace);
    result.append(formatField(text.substr(brace + 1, close - brace - 1), arguments, nextIndex));
    done = close + 1;
  }
  result.append(pattern, done, text.size());
  return result;
}

} // namespace hlx::jinja
