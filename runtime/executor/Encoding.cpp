#include "runtime/executor/Encoding.h"

#include "runtime/plan/PreferenceProtocol.h"
#include "runtime/support/Parallel.h"
#include "runtime/support/Text.h"

#include <cmath>

namespace hlx {
namespace {

/// An infinite mask is meant, but a weight that f16 turns infinite is not.
Status checkFloat16Overflow(const HostTensor &value, uint64_t first, const std::byte *encoded, size_t count) {
  const auto *halves = reinterpret_cast<const uint16_t *>(encoded);
  for (size_t index = 0; index < count; ++index)
    if ((halves[index] & 0x7fff) == 0x7c00 && std::isfinite(value.at(int64_t(first + index))))
      return Status::error("the value ", value.at(int64_t(first + index)), " does not fit F16");
  return {};
}

bool isQuantised(ElementType type) { return type == ElementType::F8_E4M3 || isBlockType(type); }

const char *roleName(plan::Role role) {
  constexpr const char *kRoles[] = {"input",    "output",   "weight",          "frozen weight",
                                    "constant", "gradient", "optimizer state", "state"};
  static_assert(std::size(kRoles) == size_t(plan::Role::MAX) + 1);
  return kRoles[size_t(role)];
}

} // namespace

std::string describeTensor(const plan::Tensor &tensor) {
  return joined(roleName(tensor.role()), " ", inQuotes(nameOf(tensor)));
}

Result<const plan::Tensor *> requireTensor(const PlanFile &plan, plan::Role role, std::string_view name) {
  if (const plan::Tensor *tensor = plan.findTensor(role, name))
    return tensor;
  return Status::error("the plan has no ", roleName(role), " named ", inQuotes(name));
}

Status checkCompatible(const plan::Tensor &tensor, const HostTensor &value) {
  if (value.shape != shapeOf(tensor))
    return Status::error(describeTensor(tensor), " has the shape ", describeShape(value.shape), ", but the plan needs ",
                         describeShape(shapeOf(tensor)));
  if (isFloatType(value.type) != isFloatType(tensor.type()) ||
      (value.type != tensor.type() && (isQuantised(value.type) || isQuantised(tensor.type()))))
    return Status::error(describeTensor(tensor), " has the type ", typeName(value.type), ", but the plan needs ",
                         typeName(tensor.type()));
  if (value.data.bytes.size() != storedBytes(value.type, value.size()))
    return Status::error("the data of ", describeTensor(tensor), " does not fill its shape");
  return {};
}

Status checkIndices(const plan::Tensor &tensor, ElementType deviceType, std::span<const std::byte> encoded) {
  int64_t minimum = tensor.index_minimum(), limit = tensor.index_limit();
  if (limit == 0 || deviceType != ElementType::I32)
    return {};
  std::span values(reinterpret_cast<const int32_t *>(encoded.data()), encoded.size() / sizeof(int32_t));
  bool isLabels = step::isLabels(nameOf(tensor));
  auto wrong = std::ranges::find_if(values, [&](int32_t value) {
    return (value < minimum || value >= limit) && !(isLabels && value == step::kIgnoredLabel);
  });
  if (wrong == values.end())
    return {};
  return Status::error(describeTensor(tensor), " holds ", *wrong, " at element ", wrong - values.begin(),
                       ", which is out of range: it takes ", minimum, " to ", limit - 1,
                       isLabels ? ", or -100 to ignore a label" : "");
}

Status encode(const plan::Tensor &tensor, const HostTensor &value, uint64_t first, ElementType deviceType,
              std::span<std::byte> target) {
  size_t sourceBytes = elementBytes(value.type), targetBytes = deviceElementBytes(deviceType);
  size_t count = target.size() / targetBytes;
  if (deviceType == ElementType::Bool) {
    for (size_t index = 0; index < count; ++index)
      reinterpret_cast<int32_t *>(target.data())[index] = value.at(int64_t(first + index)) != 0;
    return {};
  }
  constexpr size_t kPiece = 1 << 18;
  std::vector<Status> outcomes((count + kPiece - 1) / kPiece);
  parallelFor(outcomes.size(), [&](size_t piece) {
    size_t start = piece * kPiece, size = std::min(kPiece, count - start);
    outcomes[piece] =
        convertElements(value.type, value.data.bytes.subspan((first + start) * sourceBytes, size * sourceBytes),
                        deviceType, target.data() + start * targetBytes);
    if (deviceType == ElementType::F16 && tensor.role() == plan::Role::Frozen)
      outcomes[piece] = checkFloat16Overflow(value, first + start, target.data() + start * targetBytes, size);
  });
  for (const Status &outcome : outcomes)
    if (!outcome.ok())
      return Status::error(describeTensor(tensor), " is out of range: ", outcome.message(), ", its type on the device");
  return {};
}

Status encodeInput(const plan::Tensor &tensor, const HostTensor &value, ElementType deviceType,
                   std::span<std::byte> target) {
  HLX_TRY(encode(tensor, value, 0, deviceType, target));
  return checkIndices(tensor, deviceType, target);
}

Result<HostTensor> decode(const plan::Tensor &tensor, ElementType deviceType, std::vector<std::byte> bytes) {
  HostTensor stored{deviceType == ElementType::Bool ? ElementType::I32 : deviceType, shapeOf(tensor),
                    SharedBytes::adopt(std::move(bytes))};
  Result<HostTensor> value = stored.convertedTo(tensor.type());
  if (!value.ok())
    return Status::error(describeTensor(tensor), ": ", value.status().message());
  return value;
}

ElementType defaultDeviceType(ElementType type) {
  return isFloatType(type) ? ElementType::F32 : type == ElementType::Bool ? type : ElementType::I32;
}

} // namespace hlx
