#include "compiler/weights/LazyWeights.h"

#include "runtime/plan/StoredWeights.h"
#include "runtime/support/Text.h"
#include "runtime/tensor/Encodings.h"

namespace hlx {
namespace {

Result<HostTensor> fetchAs(ElementType type, const LazyTensor &weight) {
  HLX_ASSIGN(HostTensor values, weight.fetch());
  if (type == values.type || type != ElementType::F16)
    return values.convertedTo(type);
  // Only f16 has a smaller range than the others, and its encoding checks it.
  Result<EncodedWeight> encoded = plainEncoding(type)->encode(values);
  if (!encoded.ok())
    return Status::error("cannot store ", inQuotes(weight.name), " as f16: ", encoded.status().message());
  return encoded->stored;
}

} // namespace

LazyTensor lazily(const std::string &name, const HostTensor &values) {
  return {name, values.type, values.shape, [values] { return Result<HostTensor>(values); }};
}

LazyTensor lazilyDecoded(const NamedTensors &weights, const std::string &name) {
  const HostTensor &values = weights.at(name);
  auto scales = weights.find(joined(name, kScaleSuffix));
  if (values.type != ElementType::F8_E4M3 || scales == weights.end())
    return lazily(name, values);
  return {name, ElementType::F32, values.shape, std::bind_front(applyScales, values, scales->second)};
}

std::vector<LazyTensor> withFloatsAs(ElementType type, const LazyWeights &weights) {
  std::vector<LazyTensor> converted;
  for (const auto &[name, weight] : weights)
    converted.push_back(isFloatType(weight.type)
                            ? LazyTensor{name, type, weight.shape, std::bind_front(fetchAs, type, weight)}
                            : weight);
  return converted;
}

} // namespace hlx
