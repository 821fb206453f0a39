#pragma once

#include "runtime/plan/BlobSection.h"

namespace hlx {

/// Collects a plan's blobs, without copying them, and then writes the plan.
class PlanWriter {
public:
  /// All three return the record to store in the table.
  std::unique_ptr<plan::BlobT> addBlob(const SharedBytes &bytes) { return own.add(bytes); }
  std::unique_ptr<plan::BlobT> addBlob(uint64_t size, BlobSource source) { return own.add(size, std::move(source)); }
  /// For the file that the table's `shared_weights` names.
  std::unique_ptr<plan::BlobT> addSharedBlob(uint64_t size, BlobSource source);
  const BlobSection &sharedBlobs() const { return shared; }

  /// Both refuse a table that PlanFile would refuse. The shared blobs must have been written.
  Status write(const std::string &path, const plan::PlanT &plan) const;
  Result<SharedBytes> serialize(const plan::PlanT &plan) const;

private:
  Result<std::vector<std::byte>> packTable(const plan::PlanT &plan) const;

  BlobSection own, shared;
};

} // namespace hlx
