#include "runtime/plan/PlanHeader.h"

#include <algorithm>
#include <cstring>

namespace hlx {

Result<Sections> readSections(const SharedBytes &file, const Magic &magic) {
  std::span<const std::byte> bytes = file.bytes;
  if (bytes.empty())
    return Status::error("is empty");
  PlanHeader header;
  std::memcpy(&header, bytes.data(), std::min(bytes.size(), sizeof header));
  if (header.magic == kWeightsMagic && magic == kPlanMagic)
    return Status::error("holds only weights; name the plan that lies beside it");
  if (header.magic != magic)
    return Status::error(magic == kPlanMagic ? "is not an HLX plan; `hlxc MODEL -o PLAN` makes one"
                                             : "is not a weights file");
  if (header.version > kPlanFormatVersion)
    return Status::error("has format version ", header.version, ", but this HLX reads versions up to ",
                         kPlanFormatVersion, "; use a newer HLX, or compile the model again");
  if (bytes.size() < sizeof header)
    return Status::error("is truncated inside its header");
  if (header.headerChecksum != header.computeChecksum() || header.version == 0 ||
      (header.tableBytes | header.dataBytes) % kPlanAlignment || (header.tableBytes | header.dataBytes) >> 62)
    return Status::error("is damaged: its header does not match its checksum");
  uint64_t expected = sizeof header + header.tableBytes + header.dataBytes;
  if (bytes.size() != expected)
    return Status::error(bytes.size() < expected ? "is truncated" : "is damaged", ": it has ", bytes.size(),
                         " bytes instead of ", expected);
  Sections sections{file.slice(sizeof header, header.tableBytes),
                    file.slice(sizeof header + header.tableBytes, header.dataBytes)};
  if (checksum(sections.table.bytes) != header.tableChecksum)
    return Status::error("is damaged: its table does not match its checksum");
  return sections;
}

bool Sections::holds(uint64_t offset, uint64_t size, uint64_t expectedChecksum) const {
  std::span<const std::byte> padded = data.bytes.subspan(offset, alignUp(size, kPlanAlignment));
  return checksum(padded.first(size)) == expectedChecksum &&
         std::ranges::all_of(padded.subspan(size), [](std::byte padding) { return padding == std::byte(); });
}

} // namespace hlx
