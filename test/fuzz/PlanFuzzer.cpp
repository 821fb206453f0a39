// The input is a plan's table. It gets a header with right checksums, which random changes would never pass.
#include "runtime/executor/Selection.h"
#include "runtime/plan/Footprint.h"
#include "runtime/plan/PlanHeader.h"

#include <cstring>

using namespace hlx;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  (void)PlanFile::parse(SharedBytes::copyOf(data, size), "raw");

  PlanHeader header{.tableBytes = alignUp(size, kPlanAlignment), .dataBytes = kPlanAlignment};
  std::vector<std::byte> file(sizeof header + header.tableBytes + header.dataBytes);
  std::ranges::copy(std::as_bytes(std::span(data, size)), file.begin() + sizeof header);
  header.tableChecksum = checksum(std::span(file).subspan(sizeof header, header.tableBytes));
  header.headerChecksum = header.computeChecksum();
  std::memcpy(file.data(), &header, sizeof header);
  auto plan = PlanFile::parse(SharedBytes::adopt(std::move(file)), "wrapped");
  if (!plan.ok())
    return 0;

  const plan::Plan &table = (*plan)->table();
  DeviceInfo device{.features = plan::Feature::ANY, .f16Matrices = {{8, 8, 8}}, .maxGrid = {9, 9, 9}};
  (void)Selection::choose(table, {&device, 1}, {});
  for (const plan::Program *program : *table.programs()) {
    std::vector<const plan::Entry *> entries = entriesToLoad(*program, stepEntries(**plan));
    Footprint footprint = Footprint::of(table, *program, entries, 100);
    for (ArenaRange range : boundRanges(entries))
      if (const ArenaRange *block = findOverlap(footprint.blocks, range);
          range.size() && !(block && block->contains(range)))
        std::abort();
  }
  return 0;
}
