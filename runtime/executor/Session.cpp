#include "runtime/executor/Session.h"

#include "runtime/executor/Checks.h"
#include "runtime/executor/Encoding.h"
#include "runtime/executor/Fit.h"
#include "runtime/executor/InitialValues.h"
#include "runtime/executor/Overflow.h"
#include "runtime/executor/Poison.h"
#include "runtime/executor/SelfTest.h"
#include "runtime/executor/SessionState.h"
#include "runtime/executor/TunedVariants.h"
#include "runtime/executor/WeightsFile.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/support/MappedFiles.h"
#include "runtime/support/Text.h"
#include "runtime/tensor/Safetensors.h"

#include <ranges>

namespace hlx {
namespace {

using plan::Role;

Status openDevice(Session::State &state, const SessionOptions &options) {
  HLX_ASSIGN(const Instance *instance, Instance::get(state.debug.validate));
  std::vector<DeviceInfo> devices = describeDevices(*instance);
  for (DeviceInfo &device : devices) {
    device.profile = state.debug.profile.empty() ? device.profile : state.debug.profile;
    device.largestAllocation = std::min(device.largestAllocation, state.debug.maxAllocation);
    for (uint32_t &axis : device.maxGrid)
      axis = std::min<uint64_t>(axis, state.debug.maxGrid);
  }
  HLX_ASSIGN(state.selection, chooseTested(state.plan->table(), devices, options, state.debug));
  if (!state.debug.profile.empty() && state.selection.profile < 0)
    return Status::error("HLX_PROFILE is ", inQuotes(state.debug.profile), ", which the target ",
                         inQuotes(state.selection.program->target()->string_view()),
                         " lacks; --info lists its profiles");
  if (state.debug.profile.empty())
    HLX_TRY(loadTunedVariants(state.selection));
  HLX_ASSIGN(state.device, Device::open(*instance, state.selection.device.index));
  return {};
}

Status allocateMemory(Session::State &state) {
  const plan::Plan &plan = state.plan->table();
  const plan::Program &program = *state.selection.program;
  // Alignment may add a little to each block.
  uint64_t limit = state.selection.device.largestAllocation, largestBlock = limit - limit / 1024;
  state.footprint = Footprint::of(plan, program, state.entries, largestBlock);
  HLX_ASSIGN(state.tiers, fitOnDevice(state, largestBlock));
  for (const plan::Placement *placement : state.footprint.tensors)
    state.placements[plan.tensors()->Get(placement->tensor())] = placement;

  bool poison = state.debug.poison;
  Tiers allocated =
      poison ? Tiers{.deviceBlocks = wholeArenas(program, state.footprint), .passing = state.footprint.passing}
             : state.tiers;
  HLX_ASSIGN(state.memory, Memory::allocate(*state.device, allocated, poison ? kPoisonWord : 0));
  if (poison)
    clearPersistentBytes(*state.memory, plan, state.footprint, state.entries);
  return {};
}

void findPreparations(Session::State &state) {
  for (const plan::Entry *entry : state.entries | std::views::filter(isPreparation)) {
    const std::vector<ArenaRange> bound = mergeRanges(boundRanges({&entry, 1}));
    for (auto [tensor, placement] : state.placements)
      if (tensor->role() == Role::Frozen && findOverlap(bound, ArenaRange::of(*tensor, *placement)))
        state.preparations[tensor] = entry;
    state.stalePreparations.insert(entry);
  }
}

Status setAll(Session::State &state, const WeightValues &values) {
  for (const auto &[tensor, value] : values)
    HLX_TRY(state.set(*tensor, value));
  return state.prepareWeights();
}

/// Every checkpoint holds the frozen scalars, such as LoRA's alpha, so they must not depend on the plan's file.
void copyFrozenScalars(Session::State &state) {
  for (const plan::Tensor *tensor : state.plan->tensors(Role::Frozen))
    if (tensor->data() && elementCount(shapeOf(*tensor)) <= 1) {
      const std::span<const std::byte> bytes = state.plan->read(*tensor->data()).bytes;
      state.hostValues[tensor] = {tensor->type(), shapeOf(*tensor), SharedBytes::copyOf(bytes.data(), bytes.size())};
    }
}

Status uploadInitialValues(Session::State &state, Role role, const WeightValues &given) {
  for (const plan::Tensor *tensor : state.plan->tensors(role)) {
    if (state.placementOf(*tensor) && !given.contains(tensor) && !state.preparations.contains(tensor)) {
      HLX_ASSIGN(HostTensor value, initialValue(*state.plan, *tensor, state.seed));
      HLX_TRY(state.upload(*tensor, value));
    }
  }
  return {};
}

Status setFirstValues(Session::State &state, const WeightValues &weights) {
  copyFrozenScalars(state);
  findPreparations(state);
  // The kernels that prepare weights may read constants.
  HLX_TRY(uploadInitialValues(state, Role::Constant, weights));
  HLX_TRY(setAll(state, weights));
  for (Role role : {Role::Parameter, Role::Frozen})
    HLX_TRY(uploadInitialValues(state, role, weights));
  if (const plan::Tensor *optimizer = state.plan->findTensor(Role::Optimizer, step::kOptimizer)) {
    std::array<float, step::OptimizerSlotCount> slots = {};
    slots[step::LossScale] = state.selection.program->initial_loss_scale();
    HLX_TRY(state.set(*optimizer, HostTensor::fromFloats(shapeOf(*optimizer), slots)));
  }
  state.needsPrepare = true;
  return state.memory->flush();
}

} // namespace

Result<Session> Session::open(std::shared_ptr<const PlanFile> plan, const SessionOptions &options) {
  auto state = std::make_shared<State>();
  state->plan = std::move(plan);
  state->seed = options.seed;
  HLX_ASSIGN(state->debug, options.debug ? *options.debug : DebugOptions::fromEnvironment());
  WeightValues weights;
  if (!options.weightsFile.empty()) {
    HLX_ASSIGN(weights, readWeights(state->baseModel(), options.weightsFile));
  }

  HLX_TRY(openDevice(*state, options));
  state->entries = entriesToLoad(*state->selection.program, options.entries);
  for (const std::string &name : options.entries)
    HLX_TRY(state->findEntry(name).status());
  HLX_TRY(allocateMemory(*state));
  HLX_ASSIGN(state->kernels, Kernels::create(*state->device, state->selection, state->entries, *state->memory,
                                             WorkLimits::of(state->selection, state->debug.maxSubmission)));
  HLX_TRY(setFirstValues(*state, weights));
  HLX_TRY(state->device->checkValidation());
  return Session(std::move(state));
}

const PlanFile &Session::plan() const { return *state->plan; }
const plan::Program &Session::program() const { return *state->selection.program; }
const DeviceInfo &Session::device() const { return state->device->info; }
uint64_t Session::deviceBytes() const { return state->tiers.deviceBytes(); }

std::string Session::describe() const {
  return joined(device().name, " (device ", device().index, "), target ", printable(program().target()->string_view()),
                ", ", describeBytes(deviceBytes()), describeHostTier(state->tiers), state->selection.remarks);
}

bool Session::holds(const plan::Tensor &tensor) const { return state->placementOf(tensor) != nullptr; }

Status Session::set(Role role, std::string_view name, const HostTensor &value) {
  HLX_ASSIGN(const plan::Tensor *tensor, requireTensor(plan(), role, name));
  WeightValues values;
  HLX_TRY(addValue(plan(), *tensor, value, values));
  return setAll(*state, values);
}

Result<HostTensor> Session::get(Role role, std::string_view name) {
  HLX_ASSIGN(const plan::Tensor *tensor, requireTensor(plan(), role, name));
  return state->get(*tensor);
}

Status Session::loadWeights(const std::string &path) {
  HLX_ASSIGN(WeightValues weights, readWeights(state->baseModel(), path));
  return setAll(*state, weights);
}

Status Session::saveWeights(const std::string &path) {
  std::vector<LazyTensor> weights;
  std::map<std::string, std::string> metadata;
  for (const plan::Tensor *tensor : *plan().table().tensors()) {
    if (tensor->role() != Role::Parameter && tensor->role() != Role::Frozen)
      continue;
    const bool isInPlanFile = tensor->role() == Role::Frozen && tensor->data() && !state->hostValues.contains(tensor);
    if (isInPlanFile && (isBlockType(tensor->type()) || isRewritten(plan().read(*tensor->data())))) {
      recordStoredWeight(*tensor, metadata);
      continue;
    }
    auto fetch = [this, tensor]() -> Result<HostTensor> {
      HLX_ASSIGN(HostTensor value, state->get(*tensor));
      if (tensor->role() == Role::Parameter && !isFinite(value))
        return Status::error("the ", describeTensor(*tensor), " is not finite");
      return value;
    };
    weights.push_back({tensor->name()->str(), tensor->type(), shapeOf(*tensor), fetch});
  }
  return writeSafetensors(path, std::move(weights), metadata);
}

BaseModel Session::baseModel() const { return state->baseModel(); }

Status Session::run(std::string_view entry) {
  HLX_ASSIGN(const plan::Entry *found, state->findEntry(entry));
  HLX_TRY(state->settle());
  HLX_TRY(state->run(*found));
  for (const plan::Tensor *check : checksOf(*state, *found)) {
    HLX_ASSIGN(HostTensor flag, state->get(*check));
    if (flag.at(0) != 0)
      return failureOf(*check);
  }
  return {};
}

Status Session::checkUnusedBytes() {
  return state->debug.poison ? checkPoison(*state->memory, state->footprint) : Status();
}

} // namespace hlx
