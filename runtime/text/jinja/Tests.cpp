// What follows `is` in a template.
#include "runtime/text/jinja/Operators.h"
#include "runtime/text/jinja/Printing.h"

namespace hlx::jinja {
namespace {

template <Value::Kind... Kinds>
Value isOneOf(const Value &value, const Arguments &) {
  return (value.is(Kinds) || ...);
}

template <bool Wanted>
Value isExactly(const Value &value, const Arguments &) {
  return value.is(Value::Boolean) && value.isTrue() == Wanted;
}

template <char... Symbol>
Value compares(const Value &value, const Arguments &arguments) {
  return compare(std::string{Symbol...}, value, arguments.bind("other")[0]);
}

template <int64_t Remainder>
Value hasParity(const Value &value, const Arguments &) {
  return areEqual(calculate("%", value, int64_t{2}), Remainder);
}

Value isDefined(const Value &value, const Arguments &) { return !value.is(Value::Undefined); }
Value isCallable(const Value &value, const Arguments &) {
  return value.is(Value::Other) && value.object().isCallable();
}
Value isEscaped(const Value &value, const Arguments &) { return value.is(Value::String) && value.text().isMarkup; }
Value isLower(const Value &value, const Arguments &none) { return findStringMethod("islower")(printed(value), none); }
Value isUpper(const Value &value, const Arguments &none) { return findStringMethod("isupper")(printed(value), none); }
Value isFilter(const Value &name, const Arguments &) {
  return findTextFilter(name.view()) || findSequenceFilter(name.view());
}
Value isTest(const Value &name, const Arguments &) { return findTest(name.view()) != nullptr; }

Value isDivisible(const Value &value, const Arguments &arguments) {
  return !calculate("%", value, arguments.bind("num")[0]).isTrue();
}

Value isSame(const Value &value, const Arguments &arguments) {
  const auto [other] = arguments.bind("other");
  return value.kind() == other.kind() && areEqual(value, other);
}

using enum Value::Kind;

constexpr NamedBuiltin kTests[] = {{"defined", isDefined},
                                   {"undefined", isOneOf<Undefined>},
                                   {"none", isOneOf<None>},
                                   {"string", isOneOf<String>},
                                   {"mapping", isOneOf<Dict>},
                                   {"iterable", isOneOf<Undefined, String, List, Dict>},
                                   {"sequence", isOneOf<Undefined, String, List, Dict>},
                                   {"boolean", isOneOf<Boolean>},
                                   {"integer", isOneOf<Integer>},
                                   {"float", isOneOf<Float>},
                                   {"number", isOneOf<Boolean, Integer, Float>},
                                   {"true", isExactly<true>},
                                   {"false", isExactly<false>},
                                   {"callable", isCallable},
                                   {"escaped", isEscaped},
                                   {"lower", isLower},
                                   {"upper", isUpper},
                                   {"even", hasParity<0>},
                                   {"odd", hasParity<1>},
                                   {"divisibleby", isDivisible},
                                   {"sameas", isSame},
                                   {"filter", isFilter},
                                   {"test", isTest},
                                   {"in", compares<'i', 'n'>},
                                   {"==", compares<'=', '='>},
                                   {"eq", compares<'=', '='>},
                                   {"equalto", compares<'=', '='>},
                                   {"!=", compares<'!', '='>},
                                   {"ne", compares<'!', '='>},
                                   {"<", compares<'<'>},
                                   {"lt", compares<'<'>},
                                   {"lessthan", compares<'<'>},
                                   {"<=", compares<'<', '='>},
                                   {"le", compares<'<', '='>},
                                   {">", compares<'>'>},
                                   {"gt", compares<'>'>},
                                   {"greaterthan", compares<'>'>},
                                   {">=", compares<'>', '='>},
                                   {"ge", compares<'>', '='>}};

} // namespace

Builtin findTest(std::string_view name) { return findBuiltin(kTests, name); }

} // namespace hlx::jinja
