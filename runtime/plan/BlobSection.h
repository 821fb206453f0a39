#pragma once

#include "runtime/plan/PlanHeader.h"
#include "runtime/plan/Plan_generated.h"
#include "runtime/support/Files.h"

#include <functional>

namespace hlx {

/// Makes a blob's bytes when they are written, so that only one is in memory at a time.
using BlobSource = std::function<Result<SharedBytes>()>;

/// The blobs of a plan or of a weights file. Both files are a header, a table with the blobs' checksums, and the blobs.
class BlobSection {
public:
  /// Returns the record for the plan's table, which must outlive this. Writing sets its checksum.
  std::unique_ptr<plan::BlobT> add(uint64_t size, BlobSource source);
  /// For bytes that exist already. Their record is complete.
  std::unique_ptr<plan::BlobT> add(const SharedBytes &bytes);
  uint64_t bytes() const { return totalBytes; }
  /// One for each blob, but null for a record that was complete.
  const std::vector<plan::BlobT *> &records() const { return blobs; }

  /// Gives a table of the same padded size whatever the checksums are.
  using TableMaker = std::function<Result<std::vector<std::byte>>()>;
  Status write(const std::string &path, PlanHeader header, const TableMaker &makeTable) const;
  Result<SharedBytes> serialize(PlanHeader header, const TableMaker &makeTable) const;

private:
  Status emitBlobs(const std::function<Status(std::span<const std::byte>)> &sink) const;
  Result<std::vector<std::byte>> headerAndTable(PlanHeader header, const TableMaker &makeTable) const;

  std::vector<plan::BlobT *> blobs;
  std::vector<BlobSource> sources;
  uint64_t totalBytes = 0;
};

} // namespace hlx
