#pragma once

#include "runtime/text/jinja/Builtins.h"
#include "runtime/text/jinja/Syntax.h"

namespace hlx::jinja {

/// The variables of a template, a macro's call, or one round of a loop.
class Scope final : public Namespace {
public:
  explicit Scope(const Scope *outer) : outer(outer) {}
  /// Looks in the outer scopes too, and then among the global functions.
  Value lookUp(const std::string &name) const;

  /// The value of Expression::Captured.
  Value captured;

private:
  const Scope *outer;
};

Value evaluate(const Expression &expression, const Scope &scope);
/// Of a call, a filter or a test.
Arguments evaluateArguments(const Expression &call, const Scope &scope);
Value callValue(const Value &callee, const Arguments &arguments);

} // namespace hlx::jinja
