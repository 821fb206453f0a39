#include "compiler/driver/WeightBlobs.h"

#include "compiler/ir/Stacks.h"
#include "compiler/weights/StoredValues.h"
#include "runtime/plan/PreferenceProtocol.h"
#include "runtime/plan/StoredWeights.h"
#include "runtime/support/Parallel.h"
#include "runtime/support/Text.h"
#include "llvm/ADT/StringExtras.h"

namespace hlx {
namespace {

Status drawAtLoadTime(BufferOp buffer, plan::TensorT &tensor) {
  if (!buffer.getInitMean() && !buffer.getInitStddev())
    return Status::error("the model gives no values for its weight ", inQuotes(tensor.name));
  tensor.initializer = std::make_unique<plan::InitializerT>();
  tensor.initializer->mean = float(buffer.getInitMean().value_or(0));
  tensor.initializer->stddev = float(buffer.getInitStddev().value_or(0));
  return {};
}

} // namespace

Status WeightBlobs::attach(BufferOp buffer, plan::TensorT &tensor, std::optional<size_t> slice) {
  if (std::shared_ptr<SharedBytes> made = scales.lookup(buffer.getSymName())) {
    add(buffer, tensor, [made] { return *made; });
    return {};
  }
  if (buffer.getEncoding()) {
    if (!hasValues(model.weights, buffer))
      return drawAtLoadTime(buffer, tensor);
    add(buffer, tensor, encodedSource(buffer));
    return {};
  }

  HLX_ASSIGN(std::optional<HostTensor> given,
             slice ? findStored(model.weights, buffer, tensor.name, *slice) : findValues(model.weights, buffer));
  if (!given)
    return drawAtLoadTime(buffer, tensor);
  // A frozen weight that came in 16 bits gains nothing from being widened in the file. But DPO's reference must
  // be able to hold whatever its parameter starts from.
  if (tensor.role == plan::Role::Frozen && tensor.type == ElementType::F32 &&
      !tensor.name.starts_with(step::kReferencePrefix) &&
      (given->type == ElementType::F16 || given->type == ElementType::BF16))
    tensor.type = given->type;
  add(buffer, tensor, [&weights = model.weights, &tensor, given]() -> Result<SharedBytes> {
    HostTensor values = weights.contains(tensor.name) ? decodedWeight(weights, tensor.name) : *given;
    HLX_ASSIGN(HostTensor stored, values.convertedTo(tensor.type));
    return stored.data;
  });
  return {};
}

BlobSource WeightBlobs::encodedSource(BufferOp weight) {
  auto ownScales = std::make_shared<SharedBytes>();
  if (weight.getScales())
    scales[*weight.getScales()] = ownScales;
  return [&weights = model.weights, weight, ownScales]() -> Result<SharedBytes> {
    HLX_ASSIGN(EncodedWeight encoded, encodeValues(weights, weight));
    if (encoded.scales)
      *ownScales = encoded.scales->data;
    return encoded.stored.data;
  };
}

void WeightBlobs::add(BufferOp buffer, plan::TensorT &tensor, BlobSource source) {
  uint64_t bytes = storedBytes(tensor.type, elementCount(tensor.shape));
  if (!sharesWeights || tensor.role != plan::Role::Frozen || tensor.shape.size() < 2) {
    tensor.data = writer.addBlob(bytes, std::move(source));
    return;
  }
  tensor.data = writer.addSharedBlob(bytes, std::move(source));
  sharedLayout += joined(tensor.name, ' ', typeName(tensor.type), describeShape(tensor.shape), '\n');
  std::vector<std::string> names = storedNames(buffer);
  names.push_back(buffer.getUserName().str());
  for (const std::string &name : names)
    for (const std::string &part : {name, joined(name, kScaleSuffix)})
      if (model.weights.contains(part))
        sharedSources.insert(part);
}

std::unique_ptr<plan::SharedWeightsT> WeightBlobs::describeWeightsFile() const {
  if (sharedLayout.empty())
    return nullptr;
  std::vector<std::string> sources(sharedSources.begin(), sharedSources.end());
  parallelFor(sources.size(), [&](size_t index) {
    const HostTensor &values = model.weights.at(sources[index]);
    sources[index] += joined(' ', typeName(values.type), ' ', checksum(values.data.bytes), '\n');
  });
  auto file = std::make_unique<plan::SharedWeightsT>();
  // Another version may quantise differently.
  file->key = checksum(joined(HLX_VERSION, '\n', sharedLayout, llvm::join(sources, "")));
  file->data_bytes = writer.sharedBlobs().bytes();
  return file;
}

bool hasLargeQuantisedWeights(const Model &model) {
  constexpr int64_t kLargeBytes = 16 << 20;
  int64_t bytes = 0;
  for (BufferOp buffer : model.module.get().getOps<BufferOp>())
    if (buffer.getEncoding() && isBlockType(findEncoding(*buffer.getEncoding())->storedType))
      bytes += buffer.getTensorType().getNumElements();
  return bytes >= kLargeBytes;
}

} // namespace hlx
