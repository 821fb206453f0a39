#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace hlx::data {

struct Packing {
  /// The index of each item, row by row.
  std::vector<size_t> items;
  /// Where each row starts in `items`, and at last their size.
  std::vector<size_t> rowStarts;
};

/// Puts each item in turn into the fullest row that has room for it. Unless `keepsOrder`, they take their turns in a
/// fixed random order, so that the rows of a sorted file are mixed. Checkpoints count rows, so the result must never
/// change.
Packing packIntoRows(std::span<const uint32_t> lengths, uint64_t rowLength, bool keepsOrder);

} // namespace hlx::data
