#include "compiler/weights/TrainedWeights.h"

#include "compiler/ir/Stacks.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/support/Text.h"
#include "runtime/tensor/WeightChecksums.h"

namespace hlx {

Status TrainedWeights::add(SafetensorsFile file, const std::string &path) {
  // A file's checksums of its own tensors say nothing of a base.
  for (const auto &[name, tensor] : file.tensors)
    file.metadata.erase(checksumKey(name));
  std::erase_if(file.tensors, [](const auto &entry) {
    const std::string &name = entry.first;
    return name.starts_with(step::kFirstMomentPrefix) || name.starts_with(step::kSecondMomentPrefix) ||
           name.starts_with('$');
  });
  if (file.tensors.empty())
    return Status::error(inQuotes(path), " holds no weights");
  for (const auto &[name, tensor] : file.tensors)
    (isLoraTensor(name) ? adapters : weights)[name] = tensor;
  if (llvm::any_of(llvm::make_first_range(file.tensors), isLoraTensor))
    bases.push_back({path, std::move(file.metadata)});
  return {};
}

Status replaceWeights(Model &model, const NamedTensors &tensors) {
  llvm::StringMap<BufferOp> buffers;
  for (BufferOp buffer : model.module->getOps<BufferOp>())
    if (buffer.isWeight())
      for (const std::string &name : storedNames(buffer))
        buffers[name] = buffer;
  for (const auto &[name, tensor] : tensors) {
    BufferOp buffer = buffers.lookup(name);
    if (!buffer)
      return Status::error("--weights has ", inQuotes(name), ", but the model has no such weight");
    RankedTensorType type = buffer.getTensorType();
    if (tensor.shape != storedShape(buffer).vec())
      return Status::error("--weights has ", inQuotes(name), " as ", describeShape(tensor.shape),
                           ", but the model's is ", describeShape(storedShape(buffer)));
    if (isFloatType(tensor.type) != isa<mlir::FloatType>(type.getElementType()))
      return Status::error("--weights has ", inQuotes(name), " as ", typeName(tensor.type), ", unlike the model");
    buffer.removeInitMeanAttr();
    buffer.removeInitStddevAttr();
    model.weights[name] = tensor;
  }
  return {};
}

Status applyWeights(Model &model, TrainedWeights &trained, bool mergesAdapters) {
  HLX_TRY(replaceWeights(model, trained.weights));
  for (BufferOp buffer : model.module->getOps<BufferOp>())
    if (buffer.isWeight() && buffer.getInitStddev().value_or(0) != 0)
      return Status::error("--weights lacks ", inQuotes(buffer.getUserName()),
                           ", which the model would draw at random; add a file that has it with another --weights");
  for (const BaseRecord &base : trained.bases)
    HLX_TRY(checkBase(model, base));
  if (!mergesAdapters || trained.adapters.empty())
    return {};
  HLX_ASSIGN(NamedTensors merged, mergeLora(*model.module, model.weights, trained.adapters));
  for (const auto &[name, tensor] : merged)
    model.weights[name] = trained.weights[name] = tensor;
  return {};
}

Result<LazyWeights> finalWeights(Model &model, TrainedWeights &trained) {
  HLX_TRY(applyWeights(model, trained, false));
  LazyWeights weights;
  if (!trained.adapters.empty()) {
    HLX_ASSIGN(weights, adaptedWeights(*model.module, model.weights, trained.adapters));
  }
  for (BufferOp buffer : model.module->getOps<BufferOp>()) {
    if (!buffer.isWeight())
      continue;
    std::vector<std::string> names = storedNames(buffer);
    for (size_t index = 0; index < names.size(); ++index) {
      if (model.weights.contains(names[index])) {
        weights.try_emplace(names[index], lazilyDecoded(model.weights, names[index]));
        continue;
      }
      std::optional<HostTensor> values = findStored(model.weights, buffer, names[index], index);
      if (!values) {
        Shape shape = storedShape(buffer).vec();
        values =
            HostTensor::fromFloats(shape, std::vector(elementCount(shape), float(buffer.getInitMean().value_or(0))));
      }
      weights.try_emplace(names[index], lazily(names[index], *values));
    }
  }
  return weights;
}

} // namespace hlx
