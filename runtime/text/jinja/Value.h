#pragma once

#include "runtime/text/jinja/Text.h"

#include <memory>
#include <variant>

namespace hlx::jinja {

class Value;
class Object;
struct Arguments;

using Items = std::vector<Value>;
/// In the order of their insertion.
using Entries = std::vector<std::pair<Value, Value>>;

/// Python's kinds of sequence differ in how they print, and in that a generator is true even when empty.
enum class ListKind { List, Tuple, Generator };

/// A value that behaves as Python's does. All but objects are immutable, and so are cheap to copy.
class Value {
public:
  enum Kind { Undefined, None, Boolean, Integer, Float, String, List, Dict, Other };

  /// Undefined.
  Value();
  Value(const Value &);
  Value(Value &&) noexcept;
  Value &operator=(const Value &);
  Value &operator=(Value &&) noexcept;
  ~Value();

  Value(std::nullptr_t);
  Value(bool flag);
  Value(int64_t number);
  Value(double number);
  Value(Text text);
  Value(const char *text);
  Value(std::string text);
  Value(Items items, ListKind kind = ListKind::List);
  Value(Entries entries);
  Value(Object &object);
  /// `name` is for the message that a use of the value gives.
  static Value undefined(std::string_view name);

  Kind kind() const { return static_cast<Kind>(held.index()); }
  bool is(Kind wanted) const { return kind() == wanted; }
  /// Whether it is neither undefined nor none.
  bool isGiven() const { return kind() > None; }
  bool isWhole() const { return is(Boolean) || is(Integer); }
  bool isNumber() const { return isWhole() || is(Float); }
  bool isTrue() const;
  /// "a string", or "the undefined 'name'".
  std::string describe() const;

  /// These fail on a value of another kind.
  int64_t integer() const;
  double number() const;
  const Text &text() const;
  std::string_view view() const { return text().view(); }
  const Items &items() const;
  ListKind listKind() const;
  const Entries &entries() const;
  Object &object() const;

  /// A dictionary's value, or null.
  const Value *find(std::string_view key) const;
  const Value *findValue(const Value &key) const;

private:
  struct ListData;
  struct DictData;
  [[noreturn]] void failAs(const char *expected) const;
  int depth() const;

  std::variant<std::string, std::nullptr_t, bool, int64_t, double, std::shared_ptr<const Text>,
               std::shared_ptr<const ListData>, std::shared_ptr<const DictData>, Object *>
      held;
};

/// A function, a macro, a namespace or a loop. See Sandbox::make.
class Object {
public:
  virtual ~Object() = default;
  virtual Value attribute(std::string_view name);
  virtual void setAttribute(std::string_view name, const Value &value);
  virtual bool isCallable() const { return false; }
  virtual Value call(const Arguments &arguments);
};

bool areEqual(const Value &left, const Value &right);
/// Fails on values that Python cannot order.
bool isLess(const Value &left, const Value &right);
/// Replaces the value of an equal key, or appends.
void setEntry(Entries &entries, Value key, Value value);

} // namespace hlx::jinja
