#include "runtime/data/Packing.h"

#include "runtime/data/Dataset.h"

#include <set>

namespace hlx::data {

Packing packIntoRows(std::span<const uint32_t> lengths, uint64_t rowLength, bool keepsOrder) {
  std::vector<std::vector<size_t>> rows;
  std::set<std::pair<uint64_t, size_t>> roomAndRow;
  for (size_t turn = 0; turn < lengths.size(); ++turn) {
    const size_t item = keepsOrder ? turn : permute(turn, lengths.size(), 0);
    const auto fullest = roomAndRow.lower_bound({lengths[item], 0});
    const auto [room, row] =
        fullest == roomAndRow.end() ? std::pair(rowLength, rows.size()) : roomAndRow.extract(fullest).value();
    if (row == rows.size())
      rows.emplace_back();
    rows[row].push_back(item);
    roomAndRow.emplace(room - lengths[item], row);
  }

  Packing packing{.rowStarts = {0}};
  for (const std::vector<size_t> &row : rows) {
    packing.items.insert(packing.items.end(), row.begin(), row.end());
    packing.rowStarts.push_back(packing.items.size());
  }
  return packing;
}

} // namespace hlx::data
