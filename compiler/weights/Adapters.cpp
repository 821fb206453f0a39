#include "compiler/weights/Adapters.h"

#include "runtime/plan/StepProtocol.h"
#include "runtime/support/Parallel.h"
#include "runtime/support/Text.h"

namespace hlx {
namespace {

/// Returns false at a use that an adapter would miss, such as the lookup in a tied embedding.
bool collectProducts(Value matrix, bool isTransposed, Projection &projection) {
  return llvm::all_of(matrix.getUsers(), [&](Operation *user) {
    if (auto transpose = dyn_cast<TransposeOp>(user))
      return collectProducts(transpose, !isTransposed, projection);
    auto product = dyn_cast<MatmulOp>(user);
    if (!product || product.getLhs() == matrix ||
        (!projection.products.empty() && projection.isTransposed != isTransposed))
      return false;
    projection.isTransposed = isTransposed;
    projection.products.push_back(product);
    return true;
  });
}

Status checkShapes(Projection projection, const HostTensor &down, const HostTensor &up) {
  int64_t inputs = projection.inputs(), outputs = projection.outputs(), rank = down.shape[0];
  if (down.shape == Shape{rank, inputs} && up.shape == Shape{outputs, rank})
    return {};
  return Status::error("the adapters of ", inQuotes(projection.weight.getUserName()), " are ",
                       describeShape(down.shape), " and ", describeShape(up.shape), ", which do not fit ", inputs,
                       " inputs and ", outputs, " outputs");
}

Result<HostTensor> merged(const LazyTensor &base, bool isTransposed, const HostTensor &down, const HostTensor &up,
                          double scale) {
  int64_t rank = down.shape[0], inputs = down.shape[1], outputs = up.shape[0];
  HLX_ASSIGN(HostTensor weight, base.fetch());
  std::vector<float> values = weight.toFloats(), a = down.toFloats(), b = up.toFloats();
  parallelFor(outputs, [&](size_t output) {
    std::vector<double> change(inputs);
    for (int64_t k = 0; k < rank; ++k)
      for (int64_t input = 0; input < inputs; ++input)
        change[input] += double(b[output * rank + k]) * a[k * inputs + input];
    for (int64_t input = 0; input < inputs; ++input)
      values[isTransposed ? output * inputs + input : input * outputs + output] += float(scale * change[input]);
  });
  return HostTensor{ElementType::F32, weight.shape, SharedBytes::adopt(std::move(values))};
}

} // namespace

SmallVector<Projection> findProjections(ModuleOp module) {
  DenseMap<StringRef, SmallVector<ReadOp>> reads;
  module.walk([&](ReadOp read) { reads[read.getBuffer()].push_back(read); });
  SmallVector<Projection> projections;
  for (BufferOp buffer : module.getOps<BufferOp>()) {
    Projection projection{buffer};
    if (buffer.getRole() == Role::Parameter && buffer.getTensorType().getRank() == 2 &&
        llvm::all_of(reads[buffer.getSymName()],
                     [&](ReadOp read) { return collectProducts(read, false, projection); }) &&
        !projection.products.empty())
      projections.push_back(projection);
  }
  return projections;
}

bool isLoraTensor(StringRef name) {
  return name == step::kLoraAlpha || name.ends_with(step::kLoraDownSuffix) || name.ends_with(step::kLoraUpSuffix);
}

Result<double> loraScale(const NamedTensors &adapters) {
  auto alpha = adapters.find(step::kLoraAlpha);
  if (alpha == adapters.end() || alpha->second.size() != 1)
    return Status::error("the LoRA adapters come without the scalar ", inQuotes(step::kLoraAlpha));
  std::optional<int64_t> rank;
  for (const auto &[name, tensor] : adapters) {
    if (!name.ends_with(step::kLoraDownSuffix))
      continue;
    if (tensor.shape.size() != 2 || tensor.size() == 0 || tensor.shape[0] != rank.value_or(tensor.shape[0]))
      return Status::error(inQuotes(name), " is ", describeShape(tensor.shape), ", not a matrix of the adapters' rank");
    rank = tensor.shape[0];
  }
  if (!rank)
    return Status::error("the weights hold no LoRA adapter");
  return alpha->second.at(0) / double(*rank);
}

Result<LazyWeights> adaptedWeights(ModuleOp module, const NamedTensors &weights, const NamedTensors &adapters) {
  HLX_ASSIGN(double scale, loraScale(adapters));
  NamedTensors unused = adapters;
  LazyWeights result;
  unused.erase(step::kLoraAlpha);
  for (Projection &projection : findProjections(module)) {
    std::string name = projection.weight.getUserName().str();
    auto down = unused.extract(name + step::kLoraDownSuffix), up = unused.extract(name + step::kLoraUpSuffix);
    if (!down && !up)
      continue;
    if (!down || !up || !weights.contains(name))
      return Status::error("merging needs ", inQuotes(name), " and both of its adapters");
    HLX_TRY(checkShapes(projection, down.mapped(), up.mapped()));
    LazyTensor weight = lazilyDecoded(weights, name);
    result[name] = {name, ElementType::F32, weight.shape,
                    std::bind_front(merged, weight, projection.isTransposed, down.mapped(), up.mapped(), scale)};
  }
  if (!unused.empty())
    return Status::error(inQuotes(unused.begin()->first), " adapts no trainable projection of this model");
  return result;
}

Result<NamedTensors> mergeLora(ModuleOp module, const NamedTensors &weights, const NamedTensors &adapters) {
  HLX_ASSIGN(LazyWeights adapted, adaptedWeights(module, weights, adapters));
  NamedTensors result;
  for (const auto &[name, weight] : adapted) {
    HLX_ASSIGN(result[name], weight.fetch());
  }
  return result;
}

} // namespace hlx
