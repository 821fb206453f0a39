#include "runtime/plan/PlanWriter.h"

#include "runtime/plan/PlanHeader.h"
#include "runtime/plan/PlanVerifier.h"

namespace hlx {

std::unique_ptr<plan::BlobT> PlanWriter::addBlob(SharedBytes bytes) {
  auto blob = std::make_unique<plan::BlobT>();
  blob->offset = dataBytes;
  blob->size = bytes.bytes.size();
  blob->checksum = checksum(bytes.bytes);
  dataBytes += alignUp(blob->size, kPlanAlignment);
  blobs.push_back(std::move(bytes));
  return blob;
}

Status PlanWriter::emit(const plan::PlanT &plan, const std::function<Status(std::span<const std::byte>)> &sink) const {
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(plan::Plan::Pack(builder, &plan));
  std::vector<uint8_t> tableStorage(builder.GetBufferPointer(), builder.GetBufferPointer() + builder.GetSize());
  tableStorage.resize(alignUp(tableStorage.size(), kPlanAlignment));
  std::span<const std::byte> table = std::as_bytes(std::span(tableStorage));
  if (Status status = verifyPlanTable(table, dataBytes); !status.ok())
    return Status::error("the plan is not valid: ", status.message());

  PlanHeader header{.tableBytes = table.size(), .dataBytes = dataBytes, .tableChecksum = checksum(table)};
  header.headerChecksum = header.computeChecksum();
  HLX_TRY(sink(std::as_bytes(std::span(&header, 1))));
  HLX_TRY(sink(table));
  constexpr std::array<std::byte, kPlanAlignment> kPadding = {};
  for (const SharedBytes &blob : blobs) {
    HLX_TRY(sink(blob.bytes));
    HLX_TRY(sink(std::span(kPadding).first(alignUp(blob.bytes.size(), kPlanAlignment) - blob.bytes.size())));
  }
  return {};
}

Status PlanWriter::write(const std::string &path, const plan::PlanT &plan) const {
  HLX_ASSIGN(AtomicFile file, AtomicFile::create(path));
  HLX_TRY(emit(plan, [&](std::span<const std::byte> bytes) { return file.write(bytes); }));
  return file.commit();
}

Result<SharedBytes> PlanWriter::serialize(const plan::PlanT &plan) const {
  std::vector<std::byte> contents;
  HLX_TRY(emit(plan, [&](std::span<const std::byte> bytes) {
    contents.insert(contents.end(), bytes.begin(), bytes.end());
    return Status();
  }));
  return SharedBytes::adopt(std::move(contents));
}

} // namespace hlx
