#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace hlx {

/// A hash table from two ids, neither negative, to a value. It is one flat array, which look-ups reach in a single
/// cache miss where std::unordered_map takes two or three.
template <typename Value>
class PairMap {
public:
  const Value *find(int32_t first, int32_t second) const {
    const Slot &slot = slots[slotOf(keyOf(first, second))];
    return slot.key == kEmpty ? nullptr : &slot.value;
  }

  /// Adds a default value if there is none. The reference holds until the next call.
  Value &at(int32_t first, int32_t second) {
    if (2 * count >= slots.size())
      grow();
    const uint64_t key = keyOf(first, second);
    Slot &slot = slots[slotOf(key)];
    count += std::exchange(slot.key, key) == kEmpty;
    return slot.value;
  }

private:
  static constexpr uint64_t kEmpty = UINT64_MAX;
  struct Slot {
    uint64_t key = kEmpty;
    Value value{};
  };

  static uint64_t keyOf(uint32_t first, uint32_t second) { return uint64_t{first} << 32 | second; }

  size_t slotOf(uint64_t key) const {
    const size_t mask = slots.size() - 1;
    size_t index = (key ^ key >> 27) * 0x9E3779B97F4A7C15 >> 32 & mask;
    while (slots[index].key != key && slots[index].key != kEmpty)
      index = (index + 1) & mask;
    return index;
  }

  void grow() {
    for (Slot &slot : std::exchange(slots, std::vector<Slot>(2 * slots.size())))
      if (slot.key != kEmpty)
        slots[slotOf(slot.key)] = std::move(slot);
  }

  /// A power of two, at most half full.
  std::vector<Slot> slots = std::vector<Slot>(16);
  size_t count = 0;
};

} // namespace hlx
