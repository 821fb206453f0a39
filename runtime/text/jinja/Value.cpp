#include "runtime/text/jinja/Value.h"

#include "runtime/support/Text.h"
#include "runtime/text/jinja/Sandbox.h"

#include <algorithm>

namespace hlx::jinja {
namespace {

/// Keeps the recursion of printing, comparing and destroying shallow.
constexpr int kMaxDepth = 128;
constexpr size_t kLongestName = 80;

int depthAbove(int deepest) {
  if (deepest >= kMaxDepth)
    fail("lists and dictionaries nest more than ", kMaxDepth, " levels deep");
  return deepest + 1;
}

bool areEqualDicts(const Value &left, const Value &right) {
  return left.entries().size() == right.entries().size() && std::ranges::all_of(left.entries(), [&](const auto &entry) {
           const Value *other = right.findValue(entry.first);
           return other && areEqual(entry.second, *other);
         });
}

} // namespace

struct Value::ListData {
  Items items;
  ListKind kind;
  int depth;
};

struct Value::DictData {
  Entries entries;
  int depth;
};

Value::Value() = default;
Value::Value(const Value &) = default;
Value::Value(Value &&) noexcept = default;
Value &Value::operator=(const Value &) = default;
Value &Value::operator=(Value &&) noexcept = default;
Value::~Value() = default;

Value::Value(std::nullptr_t) : held(std::in_place_index<None>) {}
Value::Value(bool flag) : held(flag) {}
Value::Value(int64_t number) : held(number) {}
Value::Value(double number) : held(number) {}
Value::Value(Text text) : held(std::make_shared<const Text>(std::move(text))) { spendSteps(); }
Value::Value(const char *text) : Value(Text(text)) {}
Value::Value(std::string text) : Value(Text(std::move(text))) {}
Value::Value(Object &object) : held(&object) {}

Value::Value(Items items, ListKind kind) {
  spendSteps(items.size());
  int deepest = 0;
  for (const Value &item : items)
    deepest = std::max(deepest, item.depth());
  held = std::make_shared<const ListData>(ListData{std::move(items), kind, depthAbove(deepest)});
}

Value::Value(Entries entries) {
  spendSteps(entries.size());
  int deepest = 0;
  for (const auto &[key, value] : entries)
    deepest = std::max({deepest, key.depth(), value.depth()});
  held = std::make_shared<const DictData>(DictData{std::move(entries), depthAbove(deepest)});
}

Value Value::undefined(std::string_view name) {
  Value value;
  std::get<Undefined>(value.held) = name.substr(0, kLongestName);
  return value;
}

int Value::depth() const { return is(List) ? std::get<List>(held)->depth : is(Dict) ? std::get<Dict>(held)->depth : 0; }

bool Value::isTrue() const {
  switch (kind()) {
  case Undefined:
  case None:
    return false;
  case String:
    return !view().empty();
  case List:
    return !items().empty() || listKind() == ListKind::Generator;
  case Dict:
    return !entries().empty();
  case Other:
    return true;
  default:
    return number() != 0;
  }
}

std::string Value::describe() const {
  constexpr const char *kNames[] = {"an undefined value", "none",   "a boolean",    "an integer", "a number",
                                    "a string",           "a list", "a dictionary", "an object"};
  if (is(Undefined) && !std::get<Undefined>(held).empty())
    return "the undefined " + inQuotes(std::get<Undefined>(held));
  return kNames[kind()];
}

void Value::failAs(const char *expected) const { fail("expected ", expected, ", but got ", describe()); }

int64_t Value::integer() const {
  if (!isWhole())
    failAs("an integer");
  return is(Boolean) ? std::get<Boolean>(held) : std::get<Integer>(held);
}

double Value::number() const {
  if (!isNumber())
    failAs("a number");
  return is(Float) ? std::get<Float>(held) : static_cast<double>(integer());
}

const Text &Value::text() const {
  if (!is(String))
    failAs("a string");
  return *std::get<String>(held);
}

const Items &Value::items() const {
  if (!is(List))
    failAs("a list");
  return std::get<List>(held)->items;
}

ListKind Value::listKind() const { return std::get<List>(held)->kind; }

const Entries &Value::entries() const {
  if (!is(Dict))
    failAs("a dictionary");
  return std::get<Dict>(held)->entries;
}

Object &Value::object() const {
  if (!is(Other))
    failAs("a function or a namespace");
  return *std::get<Other>(held);
}

const Value *Value::find(std::string_view key) const {
  spendBytes(entries().size(), key.size() + 8);
  for (const auto &[name, value] : entries())
    if (name.is(String) && name.view() == key)
      return &value;
  return nullptr;
}

const Value *Value::findValue(const Value &key) const {
  if (key.is(String))
    return find(key.view());
  for (const auto &[name, value] : entries())
    if (areEqual(name, key))
      return &value;
  return nullptr;
}

Value Object::attribute(std::string_view name) { return Value::undefined(name); }

void Object::setAttribute(std::string_view name, const Value &) {
  fail("cannot set ", inQuotes(name), " but in a namespace");
}

Value Object::call(const Arguments &) { fail("the object cannot be called"); }

bool areEqual(const Value &left, const Value &right) {
  spendSteps();
  if (left.isNumber() && right.isNumber())
    return left.isWhole() && right.isWhole() ? left.integer() == right.integer() : left.number() == right.number();
  if (left.kind() != right.kind())
    return false;
  switch (left.kind()) {
  case Value::String:
    spendBytes(std::min(left.view().size(), right.view().size()));
    return left.view() == right.view();
  case Value::List:
    return left.listKind() == right.listKind() && std::ranges::equal(left.items(), right.items(), areEqual);
  case Value::Dict:
    return areEqualDicts(left, right);
  case Value::Other:
    return &left.object() == &right.object();
  default:
    return true;
  }
}

bool isLess(const Value &left, const Value &right) {
  spendSteps();
  if (left.isNumber() && right.isNumber())
    return left.isWhole() && right.isWhole() ? left.integer() < right.integer() : left.number() < right.number();
  if (left.is(Value::String) && right.is(Value::String)) {
    spendBytes(std::min(left.view().size(), right.view().size()));
    return left.view() < right.view();
  }
  if (!left.is(Value::List) || !right.is(Value::List))
    fail("cannot compare ", left.describe(), " with ", right.describe());
  const auto [first, second] = std::ranges::mismatch(left.items(), right.items(), areEqual);
  return second != right.items().end() && (first == left.items().end() || isLess(*first, *second));
}

void setEntry(Entries &entries, Value key, Value value) {
  for (auto &entry : entries)
    if (areEqual(entry.first, key)) {
      entry.second = std::move(value);
      return;
    }
  entries.emplace_back(std::move(key), std::move(value));
}

} // namespace hlx::jinja
