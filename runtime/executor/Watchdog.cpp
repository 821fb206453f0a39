#include "runtime/executor/Watchdog.h"

#include <limits>

namespace hlx {

double estimateWork(const plan::Dispatch &dispatch) {
  constexpr double kFlopPerByte = 20;
  return double(dispatch.flops()) + kFlopPerByte * double(dispatch.bytes());
}

WorkLimits WorkLimits::of(const Selection &selection, uint64_t forced) {
  constexpr uint32_t kNvidia = 0x10de;
  const DeviceInfo &device = selection.device;
  // These take a slow device of the kind about half a second.
  double submission = forced ? double(forced) : device.kind == DeviceKind::Discrete ? 1e12 : 5e10;
  // With NVIDIA's driver 580, some kernels left the workgroups of all pieces but the first undone.
  if (device.vendorId == kNvidia)
    return {submission, std::numeric_limits<double>::infinity()};
  // Each piece ends with a half-empty GPU, so a product is left whole where matrix units are sure to finish it in time.
  bool usesMatrixUnits = (selection.program->features() & plan::Feature::CooperativeMatrix) != plan::Feature::NONE;
  return {submission, !forced && device.kind == DeviceKind::Discrete && usesMatrixUnits ? 4 * submission : submission};
}

std::vector<GridPiece> cutGrid(std::array<uint32_t, 3> grid, uint64_t wanted) {
  constexpr uint64_t kMostPieces = 4096;
  uint64_t rows = uint64_t(grid[1]) * grid[2], total = rows * grid[0];
  if (wanted <= 1 || total <= 1 || rows > kMostPieces)
    return {{{0, 0, 0}, grid}};
  uint64_t count = std::min(wanted, kMostPieces);
  auto length = uint32_t(std::min<uint64_t>((total + count - 1) / count, grid[0]));
  std::vector<GridPiece> pieces;
  for (uint64_t first = 0; first < total; first += length) {
    if (rows == 1)
      pieces.push_back({{uint32_t(first), 0, 0}, {uint32_t(std::min<uint64_t>(length, total - first)), 1, 1}});
    else // A kernel takes the length of a row from the piece, so a folded grid is folded anew, with a row for each.
      pieces.push_back({{0, uint32_t(first / length), 0}, {length, 1, 1}});
  }
  return pieces;
}

} // namespace hlx
