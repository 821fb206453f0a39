#pragma once

#include "runtime/plan/Plan_generated.h"
#include "runtime/support/Files.h"

#include <functional>

namespace hlx {

/// Collects a plan's blobs, without copying them, and then writes the plan.
class PlanWriter {
public:
  /// Returns the record to store in the table.
  std::unique_ptr<plan::BlobT> addBlob(SharedBytes bytes);

  /// Both refuse a table that PlanFile would refuse.
  Status write(const std::string &path, const plan::PlanT &plan) const;
  Result<SharedBytes> serialize(const plan::PlanT &plan) const;

private:
  Status emit(const plan::PlanT &plan, const std::function<Status(std::span<const std::byte>)> &sink) const;

  std::vector<SharedBytes> blobs;
  uint64_t dataBytes = 0;
};

} // namespace hlx
