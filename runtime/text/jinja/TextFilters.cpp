// The filters that take one string or number.
#include "runtime/text/jinja/Operators.h"
#include "runtime/text/jinja/Printing.h"
#include "runtime/text/jinja/Strings.h"

#include <charconv>
#include <cmath>

namespace hlx::jinja {
namespace {

Value asString(const Value &value) { return value.is(Value::String) ? value : printed(value); }

Value callMethod(const char *name, const Value &value, const Arguments &arguments) {
  return findStringMethod(name)(asString(value), arguments);
}

Value trim(const Value &value, const Arguments &arguments) { return callMethod("strip", value, arguments); }
Value lower(const Value &value, const Arguments &arguments) { return callMethod("lower", value, arguments); }
Value upper(const Value &value, const Arguments &arguments) { return callMethod("upper", value, arguments); }
Value capitalize(const Value &value, const Arguments &arguments) { return callMethod("capitalize", value, arguments); }
Value toString(const Value &value, const Arguments &) { return asString(value); }
Value escape(const Value &value, const Arguments &) { return escapeHtml(asString(value).text()); }

Value safe(const Value &value, const Arguments &) {
  Text text = printed(value);
  text.isMarkup = true;
  return text;
}

Value withDefault(const Value &value, const Arguments &arguments) {
  const auto [fallback, replacesFalse] = arguments.bind("default_value", "boolean");
  if (!value.is(Value::Undefined) && (value.isTrue() || !replacesFalse.isTrue()))
    return value;
  return fallback.is(Value::Undefined) ? "" : fallback;
}

Value title(const Value &value, const Arguments &) {
  return withCapitalWords(printed(value), [](char32_t code) {
    return !isPythonSpace(code) && std::u32string_view(U"-({[<").find(code) == std::u32string_view::npos;
  });
}

Value center(const Value &value, const Arguments &arguments) {
  const auto [width] = arguments.bind("width");
  return callMethod("center", value, {Items(1, width.isGiven() ? width : int64_t{80})});
}

Value replace(const Value &value, const Arguments &arguments) {
  const auto [old, replacement, count] = arguments.bind("old", "new", "count");
  return callMethod("replace", value, {{asString(old), asString(replacement), count}});
}

Value format(const Value &value, const Arguments &arguments) {
  return formatWithPercent(printed(value), arguments.named.empty() ? Value(arguments.positional, ListKind::Tuple)
                                                                   : findGlobal("dict")({}, arguments));
}

/// A string, or so many spaces.
Text indentationOf(const Value &width) {
  return width.is(Value::String) ? width.text() : repeated(Text(" "), width.integer());
}

Value indent(const Value &value, const Arguments &arguments) {
  const auto [width, indentsFirst, indentsBlank] = arguments.bind("width", "first", "blank");
  const Text indentation = indentationOf(width.isGiven() ? width : int64_t{4});
  Text text = value.text(), result;
  text.append("\n");
  bool isFirst = true;
  for (const Value &line : linesOf(text, false)) {
    result.append(isFirst ? "" : "\n");
    if (std::exchange(isFirst, false) ? indentsFirst.isTrue() : line.isTrue() || indentsBlank.isTrue())
      result.append(indentation);
    result.append(line.text());
  }
  return result;
}

Value truncate(const Value &value, const Arguments &arguments) {
  const auto [limit, cutsWords, ending, slack] = arguments.bind("length", "killwords", "end", "leeway");
  const Value length = limit.isGiven() ? limit : int64_t{255}, end = ending.isGiven() ? ending : "...";
  if (countCharacters(value.view()) <= calculate("+", length, slack.isGiven() ? slack : int64_t{5}).integer())
    return value;
  Value kept = slice(value, nullptr, calculate("-", length, countCharacters(end.view())), nullptr);
  if (!cutsWords.isTrue())
    kept = itemOf(callMethod("rsplit", kept, {{" ", int64_t{1}}}), int64_t{0});
  return calculate("+", kept, end);
}

Value countWords(const Value &value, const Arguments &) {
  const Text text = printed(value);
  spendBytes(text.size(), 8);
  int64_t count = 0;
  bool wasInWord = false;
  for (size_t offset = 0; offset < text.size(); offset += characterAt(text.view(), offset).length) {
    const char32_t code = characterAt(text.view(), offset).code;
    const bool isInWord = code == '_' || categoryOf(code) <= unicode::Category::OtherNumber;
    count += !std::exchange(wasInWord, isInWord) && isInWord;
  }
  return count;
}

Value writeJson(const Value &value, const Arguments &arguments) {
  const auto [asciiOnly, width, separators, sortsKeys] =
      arguments.bind("ensure_ascii", "indent", "separators", "sort_keys");
  JsonStyle style{.asciiOnly = asciiOnly.isTrue(), .sortsKeys = sortsKeys.isTrue()};
  if (width.isGiven()) {
    style.indent = std::string(indentationOf(width).view());
    style.itemSeparator = ",";
  }
  if (separators.isGiven()) {
    style.itemSeparator = printed(itemOf(separators, int64_t{0})).view();
    style.keySeparator = printed(itemOf(separators, int64_t{1})).view();
  }
  return toJson(value, style);
}

template <typename Number, typename... Base>
std::optional<Number> parseNumber(const Value &value, Base... base) {
  if (!value.is(Value::String))
    return std::nullopt;
  const Text text = stripped(value.text(), nullptr, Side::Both);
  const std::string_view digits = text.view().substr(text.view().starts_with('+'));
  Number number{};
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number, base...);
  return error == std::errc() && end == digits.data() + digits.size() ? std::optional(number) : std::nullopt;
}

Value toFloat(const Value &value, const Arguments &arguments) {
  const auto [fallback] = arguments.bind("default");
  if (const std::optional<double> number = value.isNumber() ? value.number() : parseNumber<double>(value))
    return *number;
  return fallback.is(Value::Undefined) ? 0.0 : fallback;
}

Value toInteger(const Value &value, const Arguments &arguments) {
  const auto [fallback, given] = arguments.bind("default", "base");
  const int64_t base = given.isGiven() ? given.integer() : 10;
  if (base < 2 || base > 36)
    fail("the base ", base, " is not supported");
  if (value.isNumber())
    return truncated(value);
  if (const std::optional<int64_t> whole = parseNumber<int64_t>(value, static_cast<int>(base)))
    return *whole;
  if (const std::optional<double> number = parseNumber<double>(value); number && std::isfinite(*number))
    return truncated(*number);
  return fallback.is(Value::Undefined) ? int64_t{0} : fallback;
}

Value absolute(const Value &value, const Arguments &) {
  return calculate("*", value, int64_t{value.number() < 0 ? -1 : 1});
}

Value roundNumber(const Value &value, const Arguments &arguments) {
  const auto [precision, method] = arguments.bind("precision", "method");
  const int64_t digits = precision.isGiven() ? precision.integer() : 0;
  const double scale = std::pow(10.0, static_cast<double>(digits)), scaled = value.number() * scale;
  if (method.isGiven() && method.view() != "common")
    return (method.view() == "ceil" ? std::ceil(scaled) : std::floor(scaled)) / scale;
  if (digits < 0)
    return value.isWhole() ? Value(truncated(std::round(std::nearbyint(scaled) / scale)))
                           : std::nearbyint(scaled) / scale;
  // Scaling first would round twice: 2.675 is a little less than it looks.
  return value.isWhole() ? Value(value.integer())
                         : toFloat(formatWithPercent(Text(joined("%.", digits, "f")), value), {});
}

constexpr NamedBuiltin kTextFilters[] = {{"trim", trim},
                                         {"tojson", writeJson},
                                         {"default", withDefault},
                                         {"d", withDefault},
                                         {"string", toString},
                                         {"safe", safe},
                                         {"escape", escape},
                                         {"e", escape},
                                         {"lower", lower},
                                         {"upper", upper},
                                         {"capitalize", capitalize},
                                         {"title", title},
                                         {"center", center},
                                         {"replace", replace},
                                         {"format", format},
                                         {"indent", indent},
                                         {"truncate", truncate},
                                         {"wordcount", countWords},
                                         {"float", toFloat},
                                         {"int", toInteger},
                                         {"abs", absolute},
                                         {"round", roundNumber}};

} // namespace

Builtin findTextFilter(std::string_view name) { return findBuiltin(kTextFilters, name); }

} // namespace hlx::jinja
