#include "compiler/weights/BaseCheck.h"

#include "compiler/weights/StoredValues.h"
#include "runtime/support/Text.h"
#include "runtime/tensor/Encodings.h"
#include "runtime/tensor/WeightChecksums.h"

namespace hlx {
namespace {

/// Quantising a whole model again would take as long as compiling it, so a few of its smaller matrices stand for all.
constexpr size_t kQuantisedSamples = 4;

struct QuantisedWeight {
  std::string name;
  int64_t size;
  const WeightEncoding *encoding;
};

Status otherBase(const BaseRecord &record, const std::string &name) {
  return Status::error("the adapters in ", inQuotes(record.path), " were trained on another base model: its weight ",
                       inQuotes(name), " had other values. If you mean to move them, add --allow-other-base");
}

} // namespace

Status checkBase(const Model &model, const BaseRecord &record) {
  std::vector<QuantisedWeight> quantised;
  for (const auto &[name, values] : model.weights) {
    auto checksum = record.metadata.find(checksumKey(name)), encodingName = record.metadata.find(encodingKey(name));
    if (checksum == record.metadata.end())
      continue;
    const WeightEncoding *encoding =
        encodingName == record.metadata.end() ? nullptr : findEncoding(encodingName->second);
    bool wasConverted = encoding && encoding->storedType != values.type;
    // Scales that were made for the plan may lie along either axis, which the record does not say.
    if (wasConverted && encoding->hasChannelScales)
      continue;
    if (wasConverted)
      quantised.push_back({name, values.size(), encoding});
    else if (!hasChecksum(encoding ? values : decodedWeight(model.weights, name), checksum->second))
      return otherBase(record, name);
  }

  std::ranges::stable_sort(quantised, {}, &QuantisedWeight::size);
  for (const QuantisedWeight &weight : ArrayRef(quantised).take_front(kQuantisedSamples)) {
    Result<EncodedWeight> encoded = weight.encoding->encode(decodedWeight(model.weights, weight.name));
    if (!encoded.ok() || hexChecksum(encoded->stored.data.bytes) != record.metadata.at(checksumKey(weight.name)))
      return otherBase(record, weight.name);
  }
  return {};
}

} // namespace hlx
