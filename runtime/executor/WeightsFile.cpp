#include "runtime/executor/WeightsFile.h"

#include "runtime/executor/Encoding.h"
#include "runtime/plan/PreferenceProtocol.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/plan/StoredWeights.h"
#include "runtime/support/Text.h"
#include "runtime/tensor/Safetensors.h"

namespace hlx {
namespace {

using plan::Role;

bool isTrainingState(std::string_view name) {
  return name.starts_with('$') || name.starts_with(step::kFirstMomentPrefix) ||
         name.starts_with(step::kSecondMomentPrefix);
}

/// DPO's reference is where a run starts, unless the file is a checkpoint of DPO and so has a reference of its own.
void startReferenceAtWeights(const PlanFile &plan, SafetensorsFile &file) {
  for (const plan::Tensor *parameter : plan.tensors(Role::Parameter)) {
    const std::string name = joined(step::kReferencePrefix, nameOf(*parameter));
    const auto given = file.tensors.find(parameter->name()->str());
    if (given != file.tensors.end() && plan.findTensor(Role::Frozen, name) &&
        !file.metadata.contains(checksumKey(name)))
      file.tensors.try_emplace(name, given->second);
  }
}

Result<WeightValues> match(const PlanFile &plan, NamedTensors stored) {
  WeightValues weights;
  for (const plan::Tensor *tensor : *plan.table().tensors()) {
    if (tensor->role() != Role::Parameter && tensor->role() != Role::Frozen)
      continue;
    auto found = stored.extract(tensor->name()->str());
    if (!found && tensor->role() == Role::Parameter)
      return Status::error("it lacks the ", describeTensor(*tensor));
    if (!found)
      continue;
    HLX_TRY(addValue(plan, *tensor, found.mapped(), weights));
  }
  for (const auto &[name, value] : stored)
    if (!isTrainingState(name))
      return Status::error("the plan has no weight named ", inQuotes(name));
  if (weights.empty())
    return Status::error("it holds none of the plan's weights");
  return weights;
}

} // namespace

Status addValue(const PlanFile &plan, const plan::Tensor &tensor, const HostTensor &value, WeightValues &values) {
  auto [encoding, scales] = storageOf(plan, tensor);
  bool isQuantised = scales || isBlockType(tensor.type());
  if (!isQuantised || !isFloatType(value.type) || value.type == tensor.type() || value.shape != shapeOf(tensor)) {
    values[&tensor] = value;
    return checkCompatible(tensor, value);
  }
  Result<EncodedWeight> quantized = encoding->encode(value, scales ? shapeOf(*scales) : Shape());
  if (!quantized.ok())
    return Status::error(describeTensor(tensor), ": ", quantized.status().message());
  values[&tensor] = quantized->stored;
  if (scales)
    values[scales] = *quantized->scales;
  return {};
}

HostTensor blocksToBytes(const HostTensor &value) {
  if (!isBlockType(value.type))
    return value;
  return {ElementType::U8, plainEncoding(value.type)->storedShape(value.shape), value.data};
}

void bytesToBlocks(const PlanFile &plan, NamedTensors &tensors) {
  for (auto &[name, value] : tensors)
    if (const plan::Tensor *weight = plan.findTensor(Role::Frozen, name);
        weight && isBlockType(weight->type()) && value.type == ElementType::U8 &&
        value.shape == plainEncoding(weight->type())->storedShape(shapeOf(*weight)))
      value = {weight->type(), shapeOf(*weight), value.data};
}

Result<WeightValues> readWeights(const BaseModel &base, const std::string &path) {
  HLX_ASSIGN(SafetensorsFile file, readSafetensors(path));
  for (const auto &[name, value] : file.tensors)
    if (auto stored = file.metadata.find(checksumKey(name));
        stored != file.metadata.end() && stored->second != hexChecksum(value.data.bytes))
      return Status::error(inQuotes(path), " is damaged: the tensor ", inQuotes(name), " does not match its checksum");
  bytesToBlocks(base.plan, file.tensors);
  startReferenceAtWeights(base.plan, file);
  Result<WeightValues> weights = match(base.plan, file.tensors);
  if (Status status = weights.ok() ? base.check(file) : weights.status(); !status.ok())
    return Status::error(inQuotes(path), " does not fit ", inQuotes(base.plan.name()), ": ", status.message());
  return weights;
}

} // namespace hlx
