#include "runtime/executor/Step.h"

#include "runtime/executor/Checks.h"
#include "runtime/executor/Encoding.h"
#include "runtime/executor/SessionState.h"
#include "runtime/support/Text.h"

namespace hlx {

std::span<std::byte> Step::findStaging(std::string_view name, bool isInput, ElementType type) const {
  for (const State::Staged &staged : isInput ? state->inputs : state->outputs)
    if (nameOf(*staged.tensor) == name && (staged.type == ElementType::Bool ? ElementType::I32 : staged.type) == type)
      return staged.bytes;
  return {};
}

Status Step::setInput(std::string_view name, const HostTensor &value) {
  HLX_TRY(wait());
  for (const State::Staged &staged : state->inputs) {
    if (nameOf(*staged.tensor) != name)
      continue;
    HLX_TRY(checkCompatible(*staged.tensor, value));
    return encodeInput(*staged.tensor, value, staged.type, staged.bytes);
  }
  return Status::error("the step has no input named ", inQuotes(name));
}

Status Step::submit() {
  HLX_TRY(wait());
  for (const State::Staged &staged : state->inputs)
    HLX_TRY(checkIndices(*staged.tensor, staged.type, staged.bytes));
  HLX_TRY(state->session->settle());
  return state->commands->submit();
}

Status Step::wait() {
  HLX_TRY(state->commands->wait());
  // Each failure is reported once, so that the step can run again on other data.
  Status outcome;
  for (const State::Staged &staged : state->outputs)
    if (isCheck(*staged.tensor) && std::exchange(viewAs<int32_t>(staged.bytes)[0], 0) != 0 && outcome.ok())
      outcome = failureOf(*staged.tensor);
  return outcome;
}

Status Step::waitForBucket(size_t index) {
  if (index >= state->bucketSubmissions.size())
    return Status::error("the step downloads no gradient bucket ", index);
  return state->commands->waitFor(state->bucketSubmissions[index]);
}

size_t Step::submissionCount() const { return state->commands->submissionCount(); }

Result<std::vector<DispatchTime>> Step::dispatchTimes() {
  if (state->options.timing == Timing::None)
    return Status::error("the step was not recorded with timestamps");
  HLX_TRY(wait());
  const Device &device = *state->session->device;
  std::vector<DispatchTime> times = state->timedDispatches;
  std::vector<uint64_t> ticks(times.size() + 1);
  HLX_TRY(check(device.vk.GetQueryPoolResults(device.handle, *state->timestamps, 0, ticks.size(),
                                              std::span(ticks).size_bytes(), ticks.data(), sizeof(uint64_t),
                                              VK_QUERY_RESULT_64_BIT),
                "read timestamps"));
  uint64_t mask = UINT64_MAX >> (64 - device.queueFamily.timestampBits);
  auto secondsBetween = [&](size_t from, size_t to) {
    return double((ticks[to] - ticks[from]) & mask) * device.properties.limits.timestampPeriod * 1e-9;
  };
  for (size_t index = 0; index < times.size(); ++index) {
    times[index].start = secondsBetween(0, index);
    times[index].duration = secondsBetween(index, index + 1);
  }
  return times;
}

} // namespace hlx
