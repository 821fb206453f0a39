#include "runtime/executor/WeightsFile.h"

#include "runtime/executor/Encoding.h"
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
  if (!scales || !isFloatType(value.type) || value.type == ElementType::F8_E4M3 || value.shape != shapeOf(tensor)) {
    values[&tensor] = value;
    return checkCompatible(tensor, value);
  }
  Result<EncodedWeight> quantized = encoding->encode(value, shapeOf(*scales));
  if (!quantized.ok())
    return Status::error(describeTensor(tensor), ": ", quantized.status().message());
  values[&tensor] = quantized->stored;
  values[scales] = *quantized->scales;
  return {};
}

Result<WeightValues> readWeights(const BaseModel &base, const std::string &path) {
  HLX_ASSIGN(SafetensorsFile file, readSafetensors(path));
  for (const auto &[name, value] : file.tensors)
    if (auto stored = file.metadata.find(checksumKey(name));
        stored != file.metadata.end() && stored->second != hexChecksum(value.data.bytes))
      return Status::error(inQuotes(path), " is damaged: the tensor ", inQuotes(name), " does not match its checksum");
  Result<WeightValues> weights = match(base.plan, file.tensors);
  if (Status status = weights.ok() ? base.check(file) : weights.status(); !status.ok())
    return Status::error(inQuotes(path), " does not fit ", inQuotes(base.plan.name()), ": ", status.message());
  return weights;
}

} // namespace hlx
