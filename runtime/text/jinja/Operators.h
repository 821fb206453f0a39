// What Python's operators do to values.
#pragma once

#include "runtime/text/jinja/Value.h"

namespace hlx::jinja {

/// `symbol` is one of + - * / // % ** ~
Value calculate(std::string_view symbol, const Value &left, const Value &right);
/// `symbol` is one of == != < <= > >=, "in" or "not in".
bool compare(std::string_view symbol, const Value &left, const Value &right);

/// `value.name`: a method if there is one of that name, else an item.
Value attributeOf(const Value &value, std::string_view name);
/// `value[key]`: an item if there is one, else a method.
Value itemOf(const Value &value, const Value &key);
/// `value[start:stop:step]`
Value slice(const Value &value, const Value &start, const Value &stop, const Value &step);

/// The list that a loop goes through: a dictionary's keys, a string's characters, or nothing for an undefined value.
Value iterate(const Value &value);
/// A dictionary's keys and values, as a list of tuples.
Value pairsOf(const Value &dictionary);
/// A number without its fraction.
int64_t truncated(const Value &number);

} // namespace hlx::jinja
