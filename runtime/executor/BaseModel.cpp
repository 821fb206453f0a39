#include "runtime/executor/BaseModel.h"

#include "runtime/executor/InitialValues.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/support/Text.h"

#include <cinttypes>

namespace hlx {
namespace {

std::string storedChecksum(const plan::Tensor &weight) { return formatted("%016" PRIx64, weight.data()->checksum()); }

/// Adapters also serve the same model in another encoding, whose matrices have other bytes. Its vectors still tell it.
bool isEncodedAlike(const SafetensorsFile &file, const plan::Tensor &weight) {
  auto recorded = file.metadata.find(encodingKey(nameOf(weight)));
  return GetStringView(weight.encoding()) == (recorded == file.metadata.end() ? "" : recorded->second);
}

/// Plans of format 1 do not name their encodings, and only those for inference have any.
bool mayBeRounded(const PlanFile &plan, const plan::Tensor &weight) {
  return !plan.hasEntry(step::kUpdateEntry) && !weight.encoding() && weight.shape()->size() > 1 &&
         weight.type() != ElementType::F32 && weight.type() != ElementType::BF16;
}

} // namespace

void recordStoredWeight(const plan::Tensor &weight, std::map<std::string, std::string> &metadata) {
  metadata[checksumKey(nameOf(weight))] = storedChecksum(weight);
  if (std::string_view encoding = GetStringView(weight.encoding()); !encoding.empty())
    metadata[encodingKey(nameOf(weight))] = encoding;
}

bool BaseModel::isAsStored(const plan::Tensor &weight) const {
  if (!weight.data())
    return false;
  auto found = replaced.find(&weight);
  if (found == replaced.end())
    return true;
  Result<HostTensor> value = found->second.convertedTo(weight.type());
  return value.ok() && hexChecksum(value->data.bytes) == storedChecksum(weight);
}

Status BaseModel::check(const SafetensorsFile &file) const {
  for (const plan::Tensor *weight : plan.tensors(plan::Role::Frozen)) {
    const std::string name(nameOf(*weight));
    auto recorded = file.metadata.find(checksumKey(name));
    if (recorded == file.metadata.end() || file.tensors.contains(name) || !isEncodedAlike(file, *weight) ||
        mayBeRounded(plan, *weight))
      continue;
    if (isAsStored(*weight) && storedChecksum(*weight) == recorded->second)
      continue;
    auto found = replaced.find(weight);
    HLX_ASSIGN(HostTensor value, found == replaced.end() ? initialValue(plan, *weight, seed) : Result(found->second));
    if (!hasChecksum(value, recorded->second))
      return Status::error("it is from another model: it was trained on a base whose frozen weight ", inQuotes(name),
                           " has other values");
  }
  return {};
}

} // namespace hlx
