#pragma once

#include "runtime/text/models/PairMap.h"

#include <string_view>

namespace hlx {

/// Finds the keys that a text starts with.
class ByteTrie {
public:
  /// `value` is not negative.
  void insert(std::string_view key, int32_t value) {
    int32_t node = kRoot;
    for (uint8_t byte : key) {
      int32_t &child = children.at(node, byte);
      if (child == kRoot) {
        child = static_cast<int32_t>(values.size());
        values.push_back(-1);
      }
      node = child;
    }
    values[node] = value;
  }

  /// Calls `visit(length, value)` for each key that is a prefix of `text` and not empty, the shortest first.
  template <typename Visit>
  void forEachPrefix(std::string_view text, Visit visit) const {
    int32_t node = kRoot;
    for (size_t length = 1; length <= text.size(); ++length) {
      const int32_t *child = children.find(node, static_cast<uint8_t>(text[length - 1]));
      if (!child)
        return;
      node = *child;
      if (values[node] >= 0)
        visit(length, values[node]);
    }
  }

private:
  static constexpr int32_t kRoot = 0;
  PairMap<int32_t> children;
  std::vector<int32_t> values = {-1};
};

} // namespace hlx
