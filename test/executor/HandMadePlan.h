// Plans that are put together without the compiler, so that the executor is tested alone.
#pragma once

#include "runtime/executor/Session.h"
#include "runtime/plan/Footprint.h"
#include "runtime/plan/PlanWriter.h"
#include "test/support/Expect.h"

namespace hlx::test {

class HandMadePlan {
public:
  HandMadePlan();

  plan::ProgramT &program() { return *table.programs.back(); }
  /// Places a tensor after the last one of its arena, behind 64 unused bytes.
  ArenaRange add(plan::Role role, const std::string &name, const Shape &shape, uint32_t arena = 0,
                 ElementType type = ElementType::F32, std::optional<ElementType> deviceType = std::nullopt);
  ArenaRange reserve(uint32_t arena, uint64_t bytes);
  plan::TensorT &lastTensor() { return *table.tensors.back(); }
  void store(const HostTensor &value);

  /// Adds a dispatch of one workgroup that runs a GLSL statement for each `i` below the word count of the last range,
  /// which it writes. `F(n)` and `I(n)` are binding n as floats and as integers.
  plan::DispatchT &dispatch(const std::string &entry, const std::string &statement,
                            const std::vector<ArenaRange> &ranges);

  std::shared_ptr<const PlanFile> finish() const;
  /// Under the validation layer, with poisoned memory, and for all entries unless the options name some.
  Result<Session> open(SessionOptions options = {}) const;

  plan::PlanT table;
  PlanWriter writer;
};

inline std::vector<float> floatsOf(Session &session, plan::Role role, std::string_view name) {
  return must(session.get(role, name)).toFloats();
}

inline HostTensor floats(const std::vector<float> &values) {
  return HostTensor::fromFloats({int64_t(values.size())}, values);
}

} // namespace hlx::test
