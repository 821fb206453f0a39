// Runs a template's statements.
#include "runtime/text/jinja/Template.h"

#include "runtime/support/Text.h"
#include "runtime/text/jinja/Evaluate.h"
#include "runtime/text/jinja/Operators.h"
#include "runtime/text/jinja/Printing.h"

#include <algorithm>

namespace hlx::jinja {
namespace {

constexpr size_t kMaxSourceBytes = 1 << 20;

enum class Flow { Onward, Break, Continue };

Flow run(const Block &block, Scope &scope, Text &output);
Flow runLoop(const Statement &statement, const Value &sequence, int64_t depth, Scope &outer, Text &output);

void assign(const Expression &target, const Value &value, Scope &scope) {
  if (target.kind == Expression::Variable)
    return scope.setAttribute(target.name, value);
  if (target.kind == Expression::Attribute)
    return evaluate(target.operands[0], scope).object().setAttribute(target.name, value);
  const Value parts = iterate(value);
  if (parts.items().size() != target.operands.size())
    fail("cannot unpack ", parts.items().size(), " values into ", target.operands.size(), " names");
  for (size_t i = 0; i < target.operands.size(); ++i)
    assign(target.operands[i], parts.items()[i], scope);
}

/// The variable `loop`.
class Loop final : public Object {
public:
  Loop(const Statement &statement, Items items, int64_t depth, Scope &outer)
      : items(std::move(items)), statement(statement), depth(depth), outer(outer) {}

  Value attribute(std::string_view name) override {
    const int64_t size = std::ssize(items);
    const std::pair<std::string_view, int64_t> counts[] = {
        {"index", index + 1}, {"index0", index},    {"revindex", size - index}, {"revindex0", size - index - 1},
        {"length", size},     {"depth", depth + 1}, {"depth0", depth}};
    for (const auto &[key, count] : counts)
      if (key == name)
        return count;
    if (name == "first" || name == "last")
      return index == (name == "first" ? 0 : size - 1);
    if (const int64_t other = name == "previtem"   ? index - 1
                              : name == "nextitem" ? index + 1
                                                   : -1;
        other >= 0 && other < size)
      return items[other];
    if (name == "cycle")
      return makeFunction([this](const Arguments &choices) {
        return itemOf(choices.positional, calculate("%", index, int64_t{std::ssize(choices.positional)}));
      });
    if (name == "changed")
      return makeFunction([this](const Arguments &watched) {
        const Value before = std::exchange(lastWatched, Value(watched.positional));
        return !areEqual(before, lastWatched);
      });
    return Value::undefined(name);
  }

  bool isCallable() const override { return true; }
  Value call(const Arguments &arguments) override {
    if (!statement.isRecursive)
      fail("only a loop that is marked 'recursive' can be called");
    Text output;
    runLoop(statement, arguments.bind("iterable")[0], depth + 1, outer, output);
    return output;
  }

  const Items items;
  int64_t index = 0;

private:
  const Statement &statement;
  int64_t depth;
  Scope &outer;
  Value lastWatched;
};

Flow runLoop(const Statement &statement, const Value &sequence, int64_t depth, Scope &outer, Text &output) {
  const Nesting nesting;
  Items items = iterate(sequence).items();
  spendSteps(items.size());
  if (statement.condition)
    std::erase_if(items, [&](const Value &item) {
      Scope trial(&outer);
      assign(statement.target, item, trial);
      return !evaluate(*statement.condition, trial).isTrue();
    });
  if (items.empty())
    return run(statement.otherwise, Sandbox::make<Scope>(&outer), output);

  auto &loop = Sandbox::make<Loop>(statement, std::move(items), depth, outer);
  for (; loop.index < std::ssize(loop.items); ++loop.index) {
    auto &scope = Sandbox::make<Scope>(&outer);
    scope.setAttribute("loop", loop);
    assign(statement.target, loop.items[loop.index], scope);
    if (run(statement.body, scope, output) == Flow::Break)
      break;
  }
  return Flow::Onward;
}

/// Arguments without a parameter go to `varargs` and `kwargs`.
Value callMacro(const Statement &macro, const Scope &outer, const Arguments &arguments) {
  auto &scope = Sandbox::make<Scope>(&outer);
  const Items &positional = arguments.positional;
  for (size_t i = 0; i < macro.parameters.size(); ++i) {
    const Parameter &parameter = macro.parameters[i];
    const Value *given = i < positional.size() ? &positional[i] : arguments.findNamed(parameter.name);
    scope.setAttribute(parameter.name, given ? *given : evaluate(parameter.fallback, scope));
  }
  Entries otherNamed;
  for (const auto &[name, value] : arguments.named)
    if (name == "caller")
      scope.setAttribute(name, value);
    else if (!scope.find(name))
      otherNamed.emplace_back(name, value);
  const auto firstOther = positional.begin() + std::min(positional.size(), macro.parameters.size());
  for (const auto &[name, value] : {std::pair("varargs", Value(Items(firstOther, positional.end()), ListKind::Tuple)),
                                    std::pair("kwargs", Value(std::move(otherNamed)))})
    if (!scope.find(name))
      scope.setAttribute(name, value);
  Text output;
  run(macro.body, scope, output);
  return output;
}

Value makeMacro(const Statement &macro, const Scope &scope) {
  return makeFunction([&](const Arguments &arguments) { return callMacro(macro, scope, arguments); });
}

Value valueOf(const Statement &statement, Scope &scope) {
  if (!statement.captures)
    return evaluate(statement.value, scope);
  Text captured;
  auto &inner = Sandbox::make<Scope>(&scope);
  run(statement.body, inner, captured);
  inner.captured = std::move(captured);
  return evaluate(statement.value, inner);
}

Flow runStatement(const Statement &statement, Scope &scope, Text &output) try {
  spendSteps();
  switch (statement.kind) {
  case Statement::Print:
    print(valueOf(statement, scope), output);
    break;
  case Statement::Set:
    assign(statement.target, valueOf(statement, scope), scope);
    break;
  case Statement::If:
    for (const Statement &branch : statement.body)
      if (evaluate(branch.value, scope).isTrue())
        return run(branch.body, scope, output);
    break;
  case Statement::For:
    return runLoop(statement, evaluate(statement.value, scope), 0, scope, output);
  case Statement::Macro:
    assign(statement.target, makeMacro(statement, scope), scope);
    break;
  case Statement::Call: {
    Arguments arguments = evaluateArguments(statement.value, scope);
    arguments.named.emplace_back("caller", makeMacro(statement, scope));
    print(callValue(evaluate(statement.value.operands[0], scope), arguments), output);
    break;
  }
  case Statement::Branch:
  case Statement::Scoped: {
    auto &inner = Sandbox::make<Scope>(&scope);
    for (const Parameter &variable : statement.parameters)
      inner.setAttribute(variable.name, evaluate(variable.fallback, scope));
    return run(statement.body, inner, output);
  }
  case Statement::Break:
    return Flow::Break;
  case Statement::Continue:
    return Flow::Continue;
  }
  return Flow::Onward;
} catch (Error &error) {
  error.line = error.line ? error.line : statement.line;
  throw;
}

Flow run(const Block &block, Scope &scope, Text &output) {
  const Nesting nesting;
  for (const Statement &statement : block)
    if (const Flow flow = runStatement(statement, scope, output); flow != Flow::Onward)
      return flow;
  return Flow::Onward;
}

Status statusOf(const Error &error) { return Status::error(error.what(), " (line ", error.line, " of the template)"); }

} // namespace

Result<Template> Template::parse(std::string_view source) try {
  if (source.size() > kMaxSourceBytes)
    return Status::error("the template is larger than ", describeBytes(kMaxSourceBytes));
  const Sandbox sandbox;
  Template parsed;
  parsed.body = std::make_shared<const Block>(parseTemplate(source));
  return parsed;
} catch (const Error &error) {
  return statusOf(error);
}

Result<Text> Template::render(const Variables &variables) const try {
  const Sandbox sandbox;
  auto &scope = Sandbox::make<Scope>(nullptr);
  for (const auto &[name, value] : variables)
    scope.setAttribute(name, value);
  Text output;
  run(*body, scope, output);
  return output;
} catch (const Error &error) {
  return statusOf(error);
}

} // namespace hlx::jinja
