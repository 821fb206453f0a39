#include "runtime/text/jinja/Evaluate.h"

#include "runtime/text/jinja/Operators.h"

namespace hlx::jinja {
namespace {

Value evaluateList(const Expression &list, const Scope &scope) {
  Items items;
  for (const Expression &operand : list.operands)
    items.push_back(evaluate(operand, scope));
  return {std::move(items), list.kind == Expression::Tuple ? ListKind::Tuple : ListKind::List};
}

Value evaluateDict(const Expression &dict, const Scope &scope) {
  Entries entries;
  for (size_t i = 0; i < dict.operands.size(); i += 2) {
    Value key = evaluate(dict.operands[i], scope);
    setEntry(entries, std::move(key), evaluate(dict.operands[i + 1], scope));
  }
  return entries;
}

/// For the kinds that start with the value of their first operand.
Value evaluateAfter(const Value &first, const Expression &expression, const Scope &scope) {
  auto operand = [&](size_t index) { return evaluate(expression.operands[index], scope); };
  switch (expression.kind) {
  case Expression::Attribute:
    return attributeOf(first, expression.name);
  case Expression::Item:
    return itemOf(first, operand(1));
  case Expression::Slice:
    return slice(first, operand(1), operand(2), operand(3));
  case Expression::Call:
    return callValue(first, evaluateArguments(expression, scope));
  case Expression::Filter:
    return applyFilter(expression.name, first, evaluateArguments(expression, scope));
  case Expression::Test:
    return applyTest(expression.name, first, evaluateArguments(expression, scope));
  case Expression::Not:
    return !first.isTrue();
  case Expression::And:
    return first.isTrue() ? operand(1) : first;
  case Expression::Or:
    return first.isTrue() ? first : operand(1);
  case Expression::Arithmetic:
    return calculate(expression.name, first, operand(1));
  case Expression::Comparison:
    return compare(expression.name, first, operand(1));
  case Expression::Conditional:
    return operand(first.isTrue() ? 1 : 2);
  default: // A keyword or a spread, which evaluateArguments places.
    return first;
  }
}

} // namespace

Value Scope::lookUp(const std::string &name) const {
  for (const Scope *scope = this; scope; scope = scope->outer)
    if (const Value *found = scope->find(name))
      return *found;
  if (Builtin global = findGlobal(name))
    return makeFunction([=](const Arguments &arguments) { return global({}, arguments); });
  return Value::undefined(name);
}

Value evaluate(const Expression &expression, const Scope &scope) {
  const Nesting nesting;
  spendSteps();
  switch (expression.kind) {
  case Expression::Constant:
    return expression.constant;
  case Expression::Variable:
    return scope.lookUp(expression.name);
  case Expression::Captured:
    return scope.captured;
  case Expression::List:
  case Expression::Tuple:
    return evaluateList(expression, scope);
  case Expression::Dict:
    return evaluateDict(expression, scope);
  default:
    return evaluateAfter(evaluate(expression.operands[0], scope), expression, scope);
  }
}

Arguments evaluateArguments(const Expression &call, const Scope &scope) {
  Arguments arguments;
  auto addNamed = [&](std::string_view name, const Value &value) {
    spendSteps(1 + name.size() / 64);
    arguments.named.emplace_back(name, value);
  };
  for (const Expression &operand : std::span(call.operands).subspan(1)) {
    Value value = evaluate(operand, scope);
    if (operand.kind == Expression::Keyword) {
      addNamed(operand.name, value);
    } else if (operand.kind != Expression::Spread) {
      arguments.positional.push_back(std::move(value));
    } else if (operand.name == "*") {
      spendSteps(value.items().size());
      arguments.positional.insert(arguments.positional.end(), value.items().begin(), value.items().end());
    } else {
      for (const auto &[name, item] : value.entries())
        addNamed(name.view(), item);
    }
  }
  return arguments;
}

Value callValue(const Value &callee, const Arguments &arguments) {
  if (!callee.is(Value::Other))
    fail("cannot call ", callee.describe());
  return callee.object().call(arguments);
}

} // namespace hlx::jinja
