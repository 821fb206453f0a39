// The functions that a template can call without defining them.
#pragma once

#include "runtime/text/jinja/Sandbox.h"

#include <array>
#include <functional>
#include <span>

namespace hlx::jinja {

struct Arguments {
  Items positional;
  std::vector<std::pair<std::string, Value>> named;

  /// The arguments of a function with these parameters. One that is left out is undefined.
  template <typename... Names>
  std::array<Value, sizeof...(Names)> bind(Names... names) const {
    std::array<Value, sizeof...(Names)> values;
    bindInto(std::array<std::string_view, sizeof...(Names)>{names...}, values);
    return values;
  }
  const Value *findNamed(std::string_view name) const;
  /// Those that are left for another function, after the first `count`.
  Arguments after(size_t count) const;

private:
  void bindInto(std::span<const std::string_view> names, std::span<Value> values) const;
};

/// A filter, a test or a method, of `self`. A global function gets an undefined one.
using Builtin = Value (*)(const Value &self, const Arguments &arguments);
struct NamedBuiltin {
  std::string_view name;
  Builtin function;
};

/// These give null for an unknown name.
Builtin findBuiltin(std::span<const NamedBuiltin> table, std::string_view name);
Builtin findTextFilter(std::string_view name);
Builtin findSequenceFilter(std::string_view name);
Builtin findTest(std::string_view name);
Builtin findGlobal(std::string_view name);
Builtin findStringMethod(std::string_view name);
Builtin findMethod(const Value &self, std::string_view name);

Value applyFilter(std::string_view name, const Value &value, const Arguments &arguments);
bool applyTest(std::string_view name, const Value &value, const Arguments &arguments);

Value makeFunction(std::function<Value(const Arguments &)> body);

/// Variables by name: what `namespace()` gives, and each scope of a template.
class Namespace : public Object {
public:
  const Value *find(std::string_view name) const;
  Value attribute(std::string_view name) override;
  void setAttribute(std::string_view name, const Value &value) override;

private:
  std::vector<std::pair<std::string, Value>> variables;
};

} // namespace hlx::jinja
