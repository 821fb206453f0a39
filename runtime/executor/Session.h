#pragma once

#include "runtime/device/DeviceInfo.h"
#include "runtime/executor/BaseModel.h"
#include "runtime/executor/SessionOptions.h"
#include "runtime/executor/Step.h"
#include "runtime/plan/PlanFile.h"

namespace hlx {

/// One program of a plan, loaded on a device. Work runs in the order of the calls. For one thread at a time.
/// A copy is another handle to the same session.
///
/// Weights start with the plan's values, the loss scale at the program's first, and everything else as zeros.
class Session {
public:
  static Result<Session> open(std::shared_ptr<const PlanFile> plan, const SessionOptions &options);

  const PlanFile &plan() const;
  const plan::Program &program() const;
  const DeviceInfo &device() const;
  uint64_t deviceBytes() const;
  /// "NVIDIA H100 (device 0), target coopmat2, 1.20 GiB"
  std::string describe() const;

  /// Whether the tensor is on the device, which it is if the session's entries use it.
  bool holds(const plan::Tensor &tensor) const;
  /// Checks the shape and the range of indices, and converts the type. `prepare` runs by itself before the next entry.
  Status set(plan::Role role, std::string_view name, const HostTensor &value);
  /// Waits for the device, and gives the type that the plan declares. An output lasts until another entry runs. A
  /// frozen weight comes back as it was given, not as the program rounded it.
  Result<HostTensor> get(plan::Role role, std::string_view name);

  /// Sets every trainable weight from a safetensors file, and the frozen ones that it has. Optimizer state in the
  /// file is ignored. Any other extra tensor, a missing one, another shape, or a checkpoint that was trained on another
  /// base model is refused before anything changes.
  Status loadWeights(const std::string &path);
  /// Writes the trainable and frozen weights as a safetensors file, unless a trainable one is not finite. The plan's
  /// own weights in block encodings, and all of them if its file has been rewritten, are only named by their checksums.
  Status saveWeights(const std::string &path);
  /// Lasts as long as the session.
  BaseModel baseModel() const;

  /// Runs an entry and waits for it.
  Status run(std::string_view entry);
  Result<Step> record(const StepOptions &options);
  /// Cuts the gradients into runs of about `bucketBytes`. The session needs the `gradients` entry.
  Result<GradientBuckets> createGradientBuckets(uint64_t bucketBytes);

  /// With DebugOptions::poison, fails if a byte outside all bindings and tensors has changed.
  Status checkUnusedBytes();

  struct State;

private:
  explicit Session(std::shared_ptr<State> state) : state(std::move(state)) {}
  /// Shared with the steps, so they may be destroyed in any order.
  std::shared_ptr<State> state;
};

} // namespace hlx
