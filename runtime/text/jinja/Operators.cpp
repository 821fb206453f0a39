#include "runtime/text/jinja/Operators.h"

#include "runtime/support/Text.h"
#include "runtime/text/jinja/Printing.h"
#include "runtime/text/jinja/Strings.h"

#include <algorithm>
#include <cmath>

namespace hlx::jinja {
namespace {

[[noreturn]] void failTooLarge() { fail("an integer does not fit 64 bits"); }

int64_t power(int64_t base, int64_t exponent) {
  int64_t result = 1;
  for (; exponent > 0; exponent /= 2)
    if ((exponent % 2 && __builtin_mul_overflow(result, base, &result)) ||
        (exponent > 1 && __builtin_mul_overflow(base, base, &base)))
      failTooLarge();
  return result;
}

int64_t calculateWhole(std::string_view symbol, int64_t left, int64_t right) {
  if (symbol == "**")
    return power(left, right);
  if (symbol == "//" || symbol == "%") {
    if (left == INT64_MIN && right == -1)
      failTooLarge();
    const bool roundedUp = left % right != 0 && (left < 0) != (right < 0);
    return symbol == "%" ? left % right + (roundedUp ? right : 0) : left / right - roundedUp;
  }
  int64_t result = 0;
  if (symbol == "+"   ? __builtin_add_overflow(left, right, &result)
      : symbol == "-" ? __builtin_sub_overflow(left, right, &result)
                      : __builtin_mul_overflow(left, right, &result))
    failTooLarge();
  return result;
}

double calculateFloat(std::string_view symbol, double left, double right) {
  if (symbol == "**")
    return std::pow(left, right);
  if (symbol == "//" || symbol == "%") {
    double rest = std::fmod(left, right);
    rest += rest != 0 && (rest < 0) != (right < 0) ? right : 0;
    return symbol == "%" ? rest : std::round((left - rest) / right);
  }
  return symbol == "+" ? left + right : symbol == "-" ? left - right : symbol == "*" ? left * right : left / right;
}

Value calculateNumbers(std::string_view symbol, const Value &left, const Value &right) {
  if ((symbol[0] == '/' || symbol == "%") && right.number() == 0)
    fail("division by zero");
  if (left.isWhole() && right.isWhole() && symbol != "/" && (symbol != "**" || right.integer() >= 0))
    return calculateWhole(symbol, left.integer(), right.integer());
  return calculateFloat(symbol, left.number(), right.number());
}

Text concatenate(const Text &left, const Text &right) {
  const bool isMarkup = left.isMarkup || right.isMarkup;
  Text result;
  for (const Text *part : {&left, &right})
    if (isMarkup)
      result.append(escapeHtml(*part));
    else
      result.append(*part);
  result.isMarkup = isMarkup;
  return result;
}

Value repeat(const Value &sequence, int64_t count) {
  if (sequence.is(Value::String))
    return repeated(sequence.text(), count);
  Items items;
  for (int64_t i = 0; i < count; ++i) {
    spendSteps(1 + sequence.items().size());
    items.insert(items.end(), sequence.items().begin(), sequence.items().end());
  }
  return {std::move(items), sequence.listKind()};
}

bool contains(const Value &container, const Value &wanted) {
  if (container.is(Value::String))
    return Search(container.view(), wanted.view()).next(0) != std::string::npos;
  if (container.is(Value::Dict))
    return container.findValue(wanted) != nullptr;
  const Value list = iterate(container);
  return std::ranges::any_of(list.items(), [&](const Value &item) { return areEqual(item, wanted); });
}

bool isSequence(const Value &value) { return value.is(Value::String) || value.is(Value::List); }

void requireDefined(const Value &value, const std::string &wanted) {
  if (value.is(Value::Undefined))
    fail("cannot take ", wanted, " of ", value.describe());
}

/// The indices that a slice takes from a sequence of `size`.
struct Indices {
  Indices(int64_t size, const Value &start, const Value &stop, const Value &stride)
      : step(stride.isGiven() ? std::clamp<int64_t>(stride.integer(), -size - 1, size + 1) : 1) {
    if (step == 0)
      fail("the step of a slice is zero");
    const int64_t lowest = step > 0 ? 0 : -1, highest = step > 0 ? size : size - 1;
    auto resolve = [&](const Value &bound, int64_t fallback) {
      return !bound.isGiven() ? fallback
                              : std::clamp(bound.integer() + (bound.integer() < 0 ? size : 0), lowest, highest);
    };
    first = resolve(start, step > 0 ? lowest : highest);
    end = resolve(stop, step > 0 ? highest : lowest);
  }
  bool has(int64_t index) const { return step > 0 ? index < end : index > end; }

  int64_t step, first = 0, end = 0;
};

} // namespace

Value calculate(std::string_view symbol, const Value &left, const Value &right) {
  if (symbol == "~") {
    Text text = printed(left);
    print(right, text);
    return text;
  }
  if (left.isNumber() && right.isNumber())
    return calculateNumbers(symbol, left, right);
  if (symbol == "+" && left.is(Value::String) && right.is(Value::String))
    return concatenate(left.text(), right.text());
  if (symbol == "+" && left.is(Value::List) && right.is(Value::List)) {
    Items items = left.items();
    items.insert(items.end(), right.items().begin(), right.items().end());
    return {std::move(items), left.listKind()};
  }
  if (symbol == "*" && isSequence(left) && right.isWhole())
    return repeat(left, right.integer());
  if (symbol == "*" && left.isWhole() && isSequence(right))
    return repeat(right, left.integer());
  if (symbol == "%" && left.is(Value::String))
    return formatWithPercent(left.text(), right);
  fail("cannot apply '", symbol, "' to ", left.describe(), " and ", right.describe());
}

bool compare(std::string_view symbol, const Value &left, const Value &right) {
  if (symbol == "==" || symbol == "!=")
    return areEqual(left, right) == (symbol == "==");
  if (symbol.ends_with("in"))
    return contains(right, left) == (symbol == "in");
  const bool isStrictly = symbol[0] == '<' ? isLess(left, right) : isLess(right, left); // NOLINT(*-call-argument)
  return isStrictly || (symbol.ends_with('=') && areEqual(left, right));
}

Value attributeOf(const Value &value, std::string_view name) {
  if (value.is(Value::Undefined))
    requireDefined(value, inQuotes(name));
  if (value.is(Value::Other))
    return value.object().attribute(name);
  if (Builtin method = findMethod(value, name))
    return makeFunction([=](const Arguments &arguments) { return method(value, arguments); });
  const Value *found = value.is(Value::Dict) ? value.find(name) : nullptr;
  return found ? *found : Value::undefined(name);
}

Value itemOf(const Value &value, const Value &key) {
  if (const Value *found = value.is(Value::Dict) ? value.findValue(key) : nullptr)
    return *found;
  if (key.is(Value::String))
    return attributeOf(value, key.view());
  requireDefined(value, "an item");
  if (!isSequence(value) || !key.isWhole())
    return {};
  const int64_t size = value.is(Value::List) ? std::ssize(value.items()) : countCharacters(value.view());
  const int64_t index = key.integer() + (key.integer() < 0 ? size : 0);
  if (index < 0 || index >= size)
    return Value::undefined(joined("item ", key.integer()));
  return value.is(Value::List) ? value.items()[index] : slice(value, index, index + 1, nullptr);
}

Value slice(const Value &value, const Value &start, const Value &stop, const Value &step) {
  if (!isSequence(value))
    fail("cannot take a slice of ", value.describe());
  const bool isText = value.is(Value::String);
  const Indices indices(isText ? countCharacters(value.view()) : std::ssize(value.items()), start, stop, step);
  if (isText && indices.step == 1)
    return value.text().slice(offsetOfCharacter(value.view(), indices.first),
                              offsetOfCharacter(value.view(), indices.end));
  const Value list = iterate(value);
  Items items;
  for (int64_t index = indices.first; indices.has(index); index += indices.step)
    items.push_back(list.items()[index]);
  return isText ? Value(joinedWith(Text(), items)) : Value(std::move(items), list.listKind());
}

Value iterate(const Value &value) {
  if (value.is(Value::List))
    return value;
  Items items;
  if (value.is(Value::Dict)) {
    for (const auto &entry : value.entries())
      items.push_back(entry.first);
  } else if (value.is(Value::String)) {
    for (size_t begin = 0, end = 0; begin < value.view().size(); begin = end)
      items.emplace_back(value.text().slice(begin, end += characterAt(value.view(), begin).length));
  } else if (!value.is(Value::Undefined)) {
    fail("cannot go through ", value.describe());
  }
  return items;
}

Value pairsOf(const Value &dictionary) {
  Items pairs;
  for (const auto &[key, value] : dictionary.entries())
    pairs.emplace_back(Items{key, value}, ListKind::Tuple);
  return pairs;
}

int64_t truncated(const Value &number) {
  if (number.isWhole())
    return number.integer();
  if (!(std::abs(number.number()) < 0x1p63))
    failTooLarge();
  return static_cast<int64_t>(number.number());
}

} // namespace hlx::jinja
