#pragma once

#include "compiler/frontend/spec/YamlTree.h"

#include <cstdint>

namespace hlx::spec {

/// The first problem found in a file. Later ones often only follow from it.
struct Problems {
  std::string path;
  Status first;

  void add(int line, const std::string &cause) {
    if (first.ok())
      first = Status::error(path, ':', line, ": ", cause);
  }
};

/// The values that a real number may take.
struct Range {
  double low, high;
  bool excludesLow = false, excludesHigh = false;
};

/// Typed access to one map of a spec. Keys and names match in any letter case and with `-` for `_`. A bad value is
/// recorded in `Problems` and reads as absent, so a reader needs no check after each key.
class Section {
public:
  /// `node` may be null, for a section that is left out. Keys outside `allowed`, and duplicates, are problems.
  Section(const YamlNode *node, std::string name, const std::vector<std::string_view> &allowed, Problems &problems);
  Section section(std::string_view key, const std::vector<std::string_view> &allowed) const;

  bool has(std::string_view key) const { return find(key) != nullptr; }
  std::optional<std::string> text(std::string_view key) const;
  std::optional<bool> flag(std::string_view key) const;
  std::optional<double> real(std::string_view key, Range range) const;
  std::optional<int64_t> integer(std::string_view key, int64_t low, int64_t high) const;
  /// One integer or a list of them. Empty if the key is absent.
  std::vector<int64_t> integers(std::string_view key, int64_t low, int64_t high) const;

  template <typename T>
  std::optional<T> choice(std::string_view key, std::initializer_list<std::pair<std::string_view, T>> options) const {
    std::vector<std::string_view> names;
    for (const auto &option : options)
      names.push_back(option.first);
    std::optional<size_t> index = indexOf(key, names);
    return index ? std::optional(options.begin()[*index].second) : std::nullopt;
  }

  /// Records "`key` cause" at the key's line, or at the section's if it is absent.
  void refuse(std::string_view key, const std::string &cause) const;
  /// Refuses any of the keys that is given, since it would have no effect.
  void forbid(std::initializer_list<std::string_view> keys, const std::string &reason) const;

private:
  struct Entry {
    std::string key;
    int line;
    const YamlNode *value;
  };

  const Entry *find(std::string_view key) const;
  std::optional<size_t> indexOf(std::string_view key, const std::vector<std::string_view> &names) const;
  std::optional<std::string> scalar(std::string_view key, const YamlNode &node) const;
  std::optional<double> number(std::string_view key, const YamlNode &node) const;
  std::optional<int64_t> integer(std::string_view key, const YamlNode &node, int64_t low, int64_t high) const;
  std::string qualified(std::string_view key) const { return joined(name, name.empty() ? "" : ".", key); }

  std::string name;
  int line = 1;
  std::vector<Entry> entries;
  Problems &problems;
};

} // namespace hlx::spec
