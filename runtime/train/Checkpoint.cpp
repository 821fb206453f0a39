#include "runtime/train/Checkpoint.h"

#include "runtime/executor/Overflow.h"
#include "runtime/executor/WeightsFile.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/plan/StoredWeights.h"
#include "runtime/support/Text.h"

#include <algorithm>
#include <charconv>
#include <set>

namespace hlx::train {
namespace {

using Metadata = std::map<std::string, std::string>;
using plan::Role;

constexpr uint64_t kFormatVersion = 1;
constexpr const char *kVersionKey = "hlx.checkpoint";
constexpr const char *kStepKey = "hlx.step";
constexpr const char *kExamplesKey = "hlx.examples";
constexpr const char *kEpochSizeKey = "hlx.epoch_size";
constexpr const char *kTargetKey = "hlx.target";
constexpr const char *kBestLossKey = "hlx.best_val_loss";
constexpr const char *kBestStepKey = "hlx.best_val_step";
constexpr const char *kValidationChecksumKey = "hlx.val_checksum";
constexpr const char *kValidationDueKey = "hlx.val_due";
/// Covers all other keys of ours.
constexpr const char *kMetadataChecksumKey = "hlx.checksum";
constexpr std::string_view kFlagPrefix = "hlx.flag.";

constexpr Role kSavedRoles[] = {Role::Parameter, Role::Frozen, Role::Optimizer};

std::vector<const plan::Tensor *> savedTensors(const PlanFile &plan, Role role, const Recipe &recipe) {
  std::vector<const plan::Tensor *> tensors = plan.tensors(role);
  if (role == Role::Optimizer)
    std::erase_if(tensors, [&](const plan::Tensor *tensor) { return !recipe.keepsState(nameOf(*tensor)); });
  return tensors;
}

std::string metadataChecksum(const Metadata &metadata) {
  std::string text;
  for (const auto &[key, value] : metadata)
    if (key.starts_with("hlx.") && key != kMetadataChecksumKey)
      text += key + '\n' + value + '\n';
  return hexChecksum(std::as_bytes(std::span(text)));
}

std::string valueOf(const Metadata &metadata, const std::string &key) {
  auto found = metadata.find(key);
  return found == metadata.end() ? "" : found->second;
}

template <typename Number>
bool readNumber(const Metadata &metadata, const char *key, Number &number) {
  const std::string text = valueOf(metadata, key);
  auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

Metadata metadataOf(const RunState &state, const Session &session) {
  Metadata metadata = {{kVersionKey, joined(kFormatVersion)},
                       {kStepKey, joined(state.position.step)},
                       {kExamplesKey, joined(state.position.examples)},
                       {kEpochSizeKey, joined(state.epochSize)},
                       {kTargetKey, session.program().target()->str()}};
  if (state.best) {
    metadata[kBestLossKey] = formatted("%.17g", state.best->loss);
    metadata[kBestStepKey] = joined(state.best->step);
  }
  if (!state.validationChecksum.empty())
    metadata[kValidationChecksumKey] = state.validationChecksum;
  if (state.isValidationDue)
    metadata[kValidationDueKey] = "1";
  for (const auto &[name, value] : state.flags)
    metadata[joined(kFlagPrefix, name)] = value;
  return metadata;
}

/// A frozen scalar, such as LoRA's alpha, is kept anyway: exporting the trained weights needs it.
bool isLeftToPlan(const Session &session, const plan::Tensor &tensor) {
  const bool isSetting = elementCount(shapeOf(tensor)) <= 1 && !nameOf(tensor).ends_with(kScaleSuffix);
  return tensor.role() == Role::Frozen && !isSetting && session.baseModel().isAsStored(tensor);
}

} // namespace

Status saveCheckpoint(const std::string &path, Trainer &trainer, const RunState &state) {
  Session &session = trainer.session;
  Metadata metadata = metadataOf(state, session);
  std::vector<LazyTensor> tensors;
  // The header needs the checksums, so each tensor is fetched twice. That spares a host copy of the whole state.
  for (Role role : kSavedRoles)
    for (const plan::Tensor *tensor : savedTensors(session.plan(), role, trainer.recipe)) {
      const std::string name(nameOf(*tensor));
      if (isLeftToPlan(session, *tensor)) {
        recordStoredWeight(*tensor, metadata);
        continue;
      }
      auto fetch = [&session, role, name]() -> Result<HostTensor> {
        HLX_ASSIGN(HostTensor value, session.get(role, name));
        return blocksToBytes(value);
      };
      HLX_ASSIGN(HostTensor value, fetch());
      if (role != Role::Frozen && !isFinite(value))
        return Status::error(inQuotes(name), " is not finite after step ", state.position.step);
      metadata[checksumKey(name)] = hexChecksum(value.data.bytes);
      tensors.push_back({name, value.type, value.shape, fetch});
    }
  metadata[kMetadataChecksumKey] = metadataChecksum(metadata);
  return writeSafetensors(path, std::move(tensors), metadata);
}

Result<Checkpoint> Checkpoint::open(const std::string &path, const PlanFile &plan) {
  Checkpoint checkpoint;
  checkpoint.path = path;
  HLX_ASSIGN(checkpoint.file, readSafetensors(path));
  bytesToBlocks(plan, checkpoint.file.tensors);
  HLX_TRY(checkpoint.explain(checkpoint.readState()));
  return checkpoint;
}

Status Checkpoint::explain(const Status &outcome) const {
  return outcome.ok() ? outcome : Status::error("cannot resume from ", inQuotes(path), ": ", outcome.message());
}

Status Checkpoint::checkFit(const PlanFile &plan, const Recipe &recipe) const {
  const bool hasFloat8State = std::ranges::any_of(
      file.tensors, [](const auto &entry) { return entry.first.starts_with(step::kFloat8StatePrefix); });
  if (hasFloat8State != (recipe.optimizer == Optimizer::AdamW8))
    return explain(Status::error("a run cannot change ", hasFloat8State ? "from" : "to",
                                 " the optimizer adamw8; to start a new one from these weights, use --weights"));
  return explain(checkTensors(plan, recipe));
}

Status Checkpoint::readState() {
  const Metadata &metadata = file.metadata;
  uint64_t version = 0;
  if (!readNumber(metadata, kVersionKey, version))
    return Status::error("it is not a checkpoint of hlx-run; to start from its weights, use --weights");
  if (version > kFormatVersion)
    return Status::error("it has format version ", version, ", and this HLX reads up to ", kFormatVersion,
                         "; use a newer HLX");
  if (valueOf(metadata, kMetadataChecksumKey) != metadataChecksum(metadata) ||
      !readNumber(metadata, kStepKey, state.position.step) ||
      !readNumber(metadata, kExamplesKey, state.position.examples) ||
      !readNumber(metadata, kEpochSizeKey, state.epochSize))
    return Status::error("it is damaged: its metadata does not match its checksum");

  if (BestValidation best{};
      readNumber(metadata, kBestLossKey, best.loss) && readNumber(metadata, kBestStepKey, best.step))
    state.best = best;
  state.validationChecksum = valueOf(metadata, kValidationChecksumKey);
  state.isValidationDue = metadata.contains(kValidationDueKey);
  for (const auto &[key, value] : metadata)
    if (key.starts_with(kFlagPrefix))
      state.flags[key.substr(kFlagPrefix.size())] = value;
  return {};
}

Status Checkpoint::checkTensors(const PlanFile &plan, const Recipe &recipe) const {
  auto otherModel = [](std::string_view name, const auto &...cause) {
    return Status::error("it is from another model: the tensor ", inQuotes(name), " ", cause...);
  };
  std::set<std::string_view> expected;
  for (Role role : kSavedRoles)
    for (const plan::Tensor *tensor : savedTensors(plan, role, recipe)) {
      const std::string name(nameOf(*tensor));
      expected.insert(nameOf(*tensor));
      auto found = file.tensors.find(name);
      if (found == file.tensors.end()) {
        if (role != Role::Frozen || !file.metadata.contains(checksumKey(name)))
          return otherModel(name, "is in the plan, but not in the checkpoint");
        continue;
      }
      if (found->second.shape != shapeOf(*tensor))
        return otherModel(name, "is ", describeShape(shapeOf(*tensor)), " in the plan, but ",
                          describeShape(found->second.shape), " in the checkpoint");
      if (hexChecksum(found->second.data.bytes) != valueOf(file.metadata, checksumKey(name)) ||
          (role != Role::Frozen && found->second.type != tensor->type()))
        return Status::error("it is damaged: the tensor ", inQuotes(name), " does not match its checksum");
    }
  for (const auto &entry : file.tensors)
    if (!expected.contains(entry.first))
      return otherModel(entry.first, "is in the checkpoint, but not in the plan");
  return {};
}

Status Checkpoint::restore(Session &session) const {
  HLX_TRY(explain(session.baseModel().check(file)));
  const bool isSameTarget = valueOf(file.metadata, kTargetKey) == session.program().target()->str();
  for (Role role : kSavedRoles)
    for (const plan::Tensor *tensor : session.plan().tensors(role)) {
      const std::string name(nameOf(*tensor));
      if (auto found = file.tensors.find(name); found != file.tensors.end()) {
        const bool resetsScale = name == step::kOptimizer && !isSameTarget;
        HLX_TRY(session.set(role, name,
                            resetsScale ? withFirstLossScale(found->second, session.program()) : found->second));
      }
    }
  return {};
}

} // namespace hlx::train
