// Calling conventions, the global functions, and the methods of lists and dictionaries.
#include "runtime/text/jinja/Builtins.h"

#include "runtime/support/Text.h"
#include "runtime/text/jinja/Operators.h"
#include "runtime/text/jinja/Printing.h"

#include <algorithm>
#include <ctime>

namespace hlx::jinja {
namespace {

/// As in Jinja's sandbox.
constexpr size_t kMaxRange = 100'000;

class Function final : public Object {
public:
  explicit Function(std::function<Value(const Arguments &)> body) : body(std::move(body)) {}
  bool isCallable() const override { return true; }
  Value call(const Arguments &arguments) override { return body(arguments); }

private:
  std::function<Value(const Arguments &)> body;
};

Value range(const Value &, const Arguments &arguments) {
  const auto [first, second, third] = arguments.bind("start", "stop", "step");
  const int64_t stop = (second.isGiven() ? second : first).integer(), step = third.isGiven() ? third.integer() : 1;
  Items items;
  for (int64_t next = second.isGiven() ? first.integer() : 0; step >= 0 ? next < stop : next > stop;) {
    if (items.size() == kMaxRange)
      fail("a range has more than ", kMaxRange, " numbers");
    items.emplace_back(next);
    if (__builtin_add_overflow(next, step, &next))
      break;
  }
  return items;
}

Value dictionary(const Value &, const Arguments &arguments) {
  Entries entries;
  for (const Value &source : arguments.positional) {
    const Value pairs = source.is(Value::Dict) ? pairsOf(source) : iterate(source);
    for (const Value &pair : pairs.items()) {
      if (pair.items().size() != 2)
        fail("a dictionary is made of pairs");
      setEntry(entries, pair.items()[0], pair.items()[1]);
    }
  }
  for (const auto &[name, value] : arguments.named)
    setEntry(entries, name, value);
  return entries;
}

Value makeNamespace(const Value &self, const Arguments &arguments) {
  auto &object = Sandbox::make<Namespace>();
  const Value initial = dictionary(self, arguments);
  for (const auto &[name, value] : initial.entries())
    object.setAttribute(name.view(), value);
  return object;
}

Value joiner(const Value &, const Arguments &arguments) {
  const auto [given] = arguments.bind("sep");
  return makeFunction([separator = given.isGiven() ? given : ", ", wasCalled = false](const Arguments &) mutable {
    return std::exchange(wasCalled, true) ? separator : "";
  });
}

Value raiseException(const Value &, const Arguments &arguments) {
  fail(printable(printed(arguments.bind("message")[0]).view().substr(0, 1000)));
}

Value formatNow(const Value &, const Arguments &arguments) {
  const std::string format(arguments.bind("format")[0].view());
  spendBytes(format.size());
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  localtime_r(&now, &parts);
  char text[256];
  return std::string(text, std::strftime(text, sizeof text, format.c_str(), &parts));
}

constexpr NamedBuiltin kGlobals[] = {{"range", range},
                                     {"dict", dictionary},
                                     {"namespace", makeNamespace},
                                     {"joiner", joiner},
                                     {"raise_exception", raiseException},
                                     {"strftime_now", formatNow}};

Value dictValues(const Value &self, const Arguments &) {
  Items values;
  for (const auto &entry : self.entries())
    values.push_back(entry.second);
  return values;
}

Value dictGet(const Value &self, const Arguments &arguments) {
  const auto [key, fallback] = arguments.bind("key", "default");
  const Value *found = self.findValue(key);
  return found ? *found : arguments.positional.size() > 1 ? fallback : nullptr;
}

Value listIndex(const Value &self, const Arguments &arguments) {
  const Value wanted = arguments.bind("value")[0];
  const auto found = std::ranges::find_if(self.items(), [&](const Value &item) { return areEqual(item, wanted); });
  if (found == self.items().end())
    fail("the value is not in the list");
  return int64_t{found - self.items().begin()};
}

Value listCount(const Value &self, const Arguments &arguments) {
  const Value wanted = arguments.bind("value")[0];
  return int64_t{std::ranges::count_if(self.items(), [&](const Value &item) { return areEqual(item, wanted); })};
}

Value copy(const Value &self, const Arguments &) { return self; }

constexpr NamedBuiltin kDictMethods[] = {{"items", [](const Value &self, const Arguments &) { return pairsOf(self); }},
                                         {"keys", [](const Value &self, const Arguments &) { return iterate(self); }},
                                         {"values", dictValues},
                                         {"get", dictGet},
                                         {"copy", copy}};
constexpr NamedBuiltin kListMethods[] = {{"index", listIndex}, {"count", listCount}, {"copy", copy}};

} // namespace

void Arguments::bindInto(std::span<const std::string_view> names, std::span<Value> values) const {
  if (positional.size() > names.size())
    fail("got ", positional.size(), " arguments, but at most ", names.size(), " are supported");
  std::ranges::copy(positional, values.begin());
  for (const auto &[name, value] : named) {
    const size_t index = std::ranges::find(names, name) - names.begin();
    if (index == names.size())
      fail("the argument ", inQuotes(name), " is not supported");
    values[index] = value;
  }
}

const Value *Arguments::findNamed(std::string_view name) const {
  spendSteps(named.size());
  const auto found = std::ranges::find_if(named, [&](const auto &argument) { return argument.first == name; });
  return found == named.end() ? nullptr : &found->second;
}

Arguments Arguments::after(size_t count) const {
  if (positional.size() < count)
    fail("got ", positional.size(), " arguments, but at least ", count, " are needed");
  return {Items(positional.begin() + count, positional.end()), named};
}

Builtin findBuiltin(std::span<const NamedBuiltin> table, std::string_view name) {
  const auto found = std::ranges::find(table, name, &NamedBuiltin::name);
  return found == table.end() ? nullptr : found->function;
}

Builtin findGlobal(std::string_view name) { return findBuiltin(kGlobals, name); }

Builtin findMethod(const Value &self, std::string_view name) {
  if (self.is(Value::String))
    return findStringMethod(name);
  if (self.is(Value::Dict))
    return findBuiltin(kDictMethods, name);
  return self.is(Value::List) ? findBuiltin(kListMethods, name) : nullptr;
}

Value applyFilter(std::string_view name, const Value &value, const Arguments &arguments) {
  const Nesting nesting;
  spendSteps(1 + arguments.positional.size() + arguments.named.size());
  for (auto find : {findTextFilter, findSequenceFilter})
    if (Builtin filter = find(name))
      return filter(value, arguments);
  fail("the filter ", inQuotes(name), " is not supported");
}

bool applyTest(std::string_view name, const Value &value, const Arguments &arguments) {
  spendSteps();
  if (Builtin test = findTest(name))
    return test(value, arguments).isTrue();
  fail("the test ", inQuotes(name), " is not supported");
}

Value makeFunction(std::function<Value(const Arguments &)> body) { return Sandbox::make<Function>(std::move(body)); }

const Value *Namespace::find(std::string_view name) const {
  spendBytes(variables.size() + 1, name.size() + 8);
  for (const auto &variable : variables)
    if (variable.first == name)
      return &variable.second;
  return nullptr;
}

Value Namespace::attribute(std::string_view name) {
  const Value *found = find(name);
  return found ? *found : Value::undefined(name);
}

void Namespace::setAttribute(std::string_view name, const Value &value) {
  spendBytes(variables.size() + 1, name.size() + 8);
  for (auto &variable : variables)
    if (variable.first == name) {
      variable.second = Value(value);
      return;
    }
  variables.emplace_back(name, value);
}

} // namespace hlx::jinja
