#include "runtime/plan/BlobSection.h"

#include <cassert>

namespace hlx {

std::unique_ptr<plan::BlobT> BlobSection::add(uint64_t size, BlobSource source) {
  auto blob = std::make_unique<plan::BlobT>();
  blob->offset = totalBytes;
  blob->size = size;
  // FlatBuffers leaves a zero out, and the table would grow when the checksum is known.
  blob->checksum = 1;
  totalBytes += alignUp(size, kPlanAlignment);
  blobs.push_back(blob.get());
  sources.push_back(std::move(source));
  return blob;
}

std::unique_ptr<plan::BlobT> BlobSection::add(const SharedBytes &bytes) {
  std::unique_ptr<plan::BlobT> blob = add(bytes.bytes.size(), [bytes] { return bytes; });
  blob->checksum = checksum(bytes.bytes);
  blobs.back() = nullptr;
  return blob;
}

Status BlobSection::emitBlobs(const std::function<Status(std::span<const std::byte>)> &sink) const {
  constexpr std::array<std::byte, kPlanAlignment> kPadding = {};
  for (size_t index = 0; index < blobs.size(); ++index) {
    HLX_ASSIGN(SharedBytes data, sources[index]());
    if (plan::BlobT *record = blobs[index]) {
      assert(data.bytes.size() == record->size);
      record->checksum = checksum(data.bytes);
    }
    HLX_TRY(sink(data.bytes));
    HLX_TRY(sink(std::span(kPadding).first(alignUp(data.bytes.size(), kPlanAlignment) - data.bytes.size())));
  }
  return {};
}

Result<std::vector<std::byte>> BlobSection::headerAndTable(PlanHeader header, const TableMaker &makeTable) const {
  HLX_ASSIGN(std::vector<std::byte> bytes, makeTable());
  header.tableBytes = bytes.size();
  header.dataBytes = totalBytes;
  header.tableChecksum = checksum(bytes);
  header.headerChecksum = header.computeChecksum();
  std::span<const std::byte> headerBytes = std::as_bytes(std::span(&header, 1));
  bytes.insert(bytes.begin(), headerBytes.begin(), headerBytes.end());
  return bytes;
}

Status BlobSection::write(const std::string &path, PlanHeader header, const TableMaker &makeTable) const {
  HLX_ASSIGN(AtomicFile file, AtomicFile::create(path));
  // A pipe cannot go back for the checksums, so its blobs are made twice.
  if (file.isStream())
    HLX_TRY(emitBlobs([](std::span<const std::byte>) { return Status(); }));
  HLX_ASSIGN(std::vector<std::byte> start, headerAndTable(header, makeTable));
  HLX_TRY(file.write(start));
  HLX_TRY(emitBlobs([&](std::span<const std::byte> bytes) { return file.write(bytes); }));
  if (!file.isStream()) {
    HLX_ASSIGN(start, headerAndTable(header, makeTable));
    HLX_TRY(file.rewind());
    HLX_TRY(file.write(start));
  }
  return file.commit();
}

Result<SharedBytes> BlobSection::serialize(PlanHeader header, const TableMaker &makeTable) const {
  std::vector<std::byte> data;
  HLX_TRY(emitBlobs([&](std::span<const std::byte> bytes) {
    data.insert(data.end(), bytes.begin(), bytes.end());
    return Status();
  }));
  HLX_ASSIGN(std::vector<std::byte> contents, headerAndTable(header, makeTable));
  contents.insert(contents.end(), data.begin(), data.end());
  return SharedBytes::adopt(std::move(contents));
}

} // namespace hlx
