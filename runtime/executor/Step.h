#pragma once

#include "runtime/plan/Plan_generated.h"
#include "runtime/tensor/HostTensor.h"

namespace hlx {

/// Host copies of the gradients, for exchange between processes, in the order in which `gradients` finishes them.
/// Processes that run the same target of the same plan get the same buckets.
class GradientBuckets {
public:
  size_t size() const;
  /// May include zeros that lie between tensors.
  std::span<float> operator[](size_t index) const;

private:
  friend class Session;
  friend class StepRecorder;
  struct State;
  std::shared_ptr<State> state;
};

/// Where a step takes timestamps. See Step::dispatchTimes.
enum class Timing {
  None,
  /// After every dispatch, each of which then has a barrier of its own.
  Dispatches,
  /// At the barriers that the plan has anyway. The last dispatch of a level gets the time of all.
  Levels,
};

struct StepOptions {
  /// The inputs to upload. The others keep their values on the device.
  std::vector<std::string> inputs;
  std::vector<std::string> entries;
  /// The outputs to read back after the last entry. A State tensor may be named too.
  std::vector<std::string> outputs;
  /// Copies each bucket to the host as soon as `gradients` has finished it. See Step::waitForBucket.
  std::optional<GradientBuckets> downloadGradients;
  /// Copies all buckets back before the first entry.
  std::optional<GradientBuckets> uploadGradients;
  Timing timing = Timing::None;
};

struct DispatchTime {
  const plan::Entry *entry;
  const plan::Dispatch *dispatch;
  const plan::Variant *variant;
  /// Seconds from the start of the first dispatch.
  double start;
  double duration;
};

/// Uploads, entries and read-backs, recorded once with host memory of their own, and replayed without allocating.
/// Record two or three alike and use them in turn, so that the host fills one while the device runs another.
class Step {
public:
  /// The host memory of an input, as the device stores it: `float`, or `int32_t` for integers and booleans. It starts
  /// as zeros and keeps its values. Empty if the step has no such input of that type. Leave it alone between submit()
  /// and wait().
  template <typename T>
  std::span<T> input(std::string_view name) {
    return viewAs<T>(findStaging(name, true, kDeviceType<T>));
  }
  /// Fills an input from any type, with the checks of Session::set. Waits for the step's last run.
  Status setInput(std::string_view name, const HostTensor &value);

  /// Checks the range of indices in the inputs, and starts the work. Waits first if the step's last run is not over.
  Status submit();
  /// Returns at once if nothing is in flight. Fails if the data failed one of the plan's checks.
  Status wait();

  /// Valid after wait().
  template <typename T>
  std::span<const T> output(std::string_view name) const {
    return viewAs<T>(findStaging(name, false, kDeviceType<T>));
  }
  /// After submit(): waits until a bucket of `downloadGradients` is on the host.
  Status waitForBucket(size_t index);
  /// Waits for a timed step.
  Result<std::vector<DispatchTime>> dispatchTimes();
  size_t submissionCount() const;

private:
  friend class StepRecorder;
  struct State;
  std::shared_ptr<State> state;

  template <typename T>
    requires std::is_same_v<T, float> || std::is_same_v<T, int32_t>
  static constexpr ElementType kDeviceType = std::is_same_v<T, float> ? ElementType::F32 : ElementType::I32;
  template <typename T>
  static std::span<T> viewAs(std::span<std::byte> bytes) {
    return {reinterpret_cast<T *>(bytes.data()), bytes.size() / sizeof(T)};
  }
  std::span<std::byte> findStaging(std::string_view name, bool isInput, ElementType type) const;
};

} // namespace hlx
