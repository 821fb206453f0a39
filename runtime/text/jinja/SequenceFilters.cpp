// The filters that take a list, or anything else that a loop can go through.
#include "runtime/text/jinja/Operators.h"
#include "runtime/text/jinja/Printing.h"
#include "runtime/text/jinja/Strings.h"

#include <algorithm>

namespace hlx::jinja {
namespace {

Items itemsOf(const Value &value) {
  Items items = iterate(value).items();
  spendSteps(items.size());
  return items;
}

/// Follows a path such as "function.name" or "0". Without one, gives the item itself.
Value follow(Value item, const Value &path) {
  if (!path.is(Value::String))
    return path.isGiven() ? itemOf(item, path) : item;
  const Value parts = findStringMethod("split")(path, {Items(1, ".")});
  for (const Value &part : parts.items()) {
    const bool isIndex = part.isTrue() && part.view().find_first_not_of("0123456789") == std::string::npos;
    item = itemOf(item, isIndex ? applyFilter("int", part, {}) : part);
  }
  return item;
}

struct KeyedItem {
  Value key, item;
};

/// As in Jinja, strings compare without regard to case by default.
std::vector<KeyedItem> withKeys(const Value &value, const Value &path, const Value &heedsCase) {
  std::vector<KeyedItem> keyed;
  for (const Value &item : itemsOf(value)) {
    const Value key = follow(item, path);
    keyed.push_back(
        {key.is(Value::String) && !heedsCase.isTrue() ? inCase(key.text(), unicode::Case::Lower) : key, item});
  }
  return keyed;
}

std::vector<KeyedItem> sortedByKey(std::vector<KeyedItem> keyed, bool descends = false) {
  if (std::ranges::any_of(keyed, [](const KeyedItem &entry) { return !areEqual(entry.key, entry.key); }))
    fail("cannot sort by a value that is not a number");
  std::ranges::stable_sort(keyed, [=](const KeyedItem &first, const KeyedItem &second) {
    return descends ? isLess(second.key, first.key) : isLess(first.key, second.key);
  });
  return keyed;
}

Items withoutKeys(const std::vector<KeyedItem> &keyed) {
  Items items;
  for (const KeyedItem &entry : keyed)
    items.push_back(entry.item);
  return items;
}

Value length(const Value &value, const Arguments &) {
  return value.is(Value::String) ? countCharacters(value.view()) : int64_t{std::ssize(iterate(value).items())};
}

Value toList(const Value &value, const Arguments &) { return itemsOf(value); }
Value first(const Value &value, const Arguments &) { return itemOf(iterate(value), int64_t{0}); }
Value last(const Value &value, const Arguments &) { return itemOf(iterate(value), int64_t{-1}); }
Value attribute(const Value &value, const Arguments &arguments) {
  return attributeOf(value, arguments.bind("name")[0].view());
}

Value reverse(const Value &value, const Arguments &) {
  return slice(value.is(Value::String) ? value : Value(itemsOf(value), ListKind::Generator), nullptr, nullptr,
               int64_t{-1});
}

Value pairs(const Value &value, const Arguments &) {
  return {value.is(Value::Undefined) ? Items() : pairsOf(value).items(), ListKind::Generator};
}

Value join(const Value &value, const Arguments &arguments) {
  const auto [separator, path] = arguments.bind("d", "attribute");
  Items items = itemsOf(value);
  for (Value &item : items)
    item = follow(item, path);
  return joinedWith(printed(separator), items);
}

Value sum(const Value &value, const Arguments &arguments) {
  const auto [path, start] = arguments.bind("attribute", "start");
  Value total = start.isGiven() ? start : int64_t{0};
  for (const Value &item : itemsOf(value))
    total = calculate("+", total, follow(item, path));
  return total;
}

Value map(const Value &value, const Arguments &arguments) {
  Items items = value.isTrue() ? itemsOf(value) : Items();
  if (arguments.positional.empty()) {
    const auto [path, fallback] = arguments.bind("attribute", "default");
    for (Value &item : items)
      if (item = follow(item, path); item.is(Value::Undefined) && fallback.isGiven())
        item = fallback;
  } else {
    const Arguments rest = arguments.after(1);
    for (Value &item : items)
      item = applyFilter(arguments.positional[0].view(), item, rest);
  }
  return {std::move(items), ListKind::Generator};
}

/// The arguments are a path if `HasPath`, and then a test's name with its own arguments.
template <bool Keeps, bool HasPath>
Value select(const Value &value, const Arguments &arguments) {
  const Arguments test = arguments.after(HasPath), rest = test.after(!test.positional.empty());
  Items items = value.isTrue() ? itemsOf(value) : Items();
  std::erase_if(items, [&](const Value &item) {
    const Value tested = HasPath ? follow(item, arguments.positional[0]) : item;
    return (test.positional.empty() ? tested.isTrue() : applyTest(test.positional[0].view(), tested, rest)) != Keeps;
  });
  return {std::move(items), ListKind::Generator};
}

Value sort(const Value &value, const Arguments &arguments) {
  const auto [descends, heedsCase, path] = arguments.bind("reverse", "case_sensitive", "attribute");
  return withoutKeys(sortedByKey(withKeys(value, path, heedsCase), descends.isTrue()));
}

Value sortDictionary(const Value &value, const Arguments &arguments) {
  const auto [heedsCase, by, descends] = arguments.bind("case_sensitive", "by", "reverse");
  const int64_t part = by.isGiven() && by.view() == "value";
  return withoutKeys(sortedByKey(withKeys(pairsOf(value), part, heedsCase), descends.isTrue()));
}

template <bool Largest>
Value extreme(const Value &value, const Arguments &arguments) {
  const auto [heedsCase, path] = arguments.bind("case_sensitive", "attribute");
  const std::vector<KeyedItem> sorted = sortedByKey(withKeys(value, path, heedsCase), Largest);
  return sorted.empty() ? Value() : sorted.front().item;
}

Value unique(const Value &value, const Arguments &arguments) {
  const auto [heedsCase, path] = arguments.bind("case_sensitive", "attribute");
  std::vector<KeyedItem> kept;
  for (const KeyedItem &entry : withKeys(value, path, heedsCase))
    if (std::ranges::none_of(kept, [&](const KeyedItem &earlier) { return areEqual(earlier.key, entry.key); }))
      kept.push_back(entry);
  return {withoutKeys(kept), ListKind::Generator};
}

/// Gives a pair of the key and the list for each group.
Value groupBy(const Value &value, const Arguments &arguments) {
  const Value path = arguments.bind("attribute")[0];
  const std::vector<KeyedItem> sorted = sortedByKey(withKeys(value, path, false));
  Items groups, members;
  for (size_t i = 0; i < sorted.size(); ++i) {
    members.push_back(sorted[i].item);
    if (i + 1 == sorted.size() || !areEqual(sorted[i].key, sorted[i + 1].key))
      groups.emplace_back(Items{follow(members[0], path), Value(std::exchange(members, {}))}, ListKind::Tuple);
  }
  return groups;
}

Value batch(const Value &value, const Arguments &arguments) {
  const auto [size, filler] = arguments.bind("linecount", "fill_with");
  Items batches, members;
  for (const Value &item : itemsOf(value)) {
    if (std::ssize(members) == size.integer())
      batches.emplace_back(std::exchange(members, {}));
    members.push_back(item);
  }
  for (; filler.isGiven() && !members.empty() && std::ssize(members) < size.integer(); spendSteps())
    members.push_back(filler);
  if (!members.empty())
    batches.emplace_back(std::move(members));
  return {std::move(batches), ListKind::Generator};
}

constexpr NamedBuiltin kSequenceFilters[] = {{"length", length},
                                             {"count", length},
                                             {"list", toList},
                                             {"first", first},
                                             {"last", last},
                                             {"attr", attribute},
                                             {"reverse", reverse},
                                             {"items", pairs},
                                             {"join", join},
                                             {"sum", sum},
                                             {"map", map},
                                             {"select", select<true, false>},
                                             {"reject", select<false, false>},
                                             {"selectattr", select<true, true>},
                                             {"rejectattr", select<false, true>},
                                             {"sort", sort},
                                             {"dictsort", sortDictionary},
                                             {"min", extreme<false>},
                                             {"max", extreme<true>},
                                             {"unique", unique},
                                             {"groupby", groupBy},
                                             {"batch", batch}};

} // namespace

Builtin findSequenceFilter(std::string_view name) { return findBuiltin(kSequenceFilters, name); }

} // namespace hlx::jinja
