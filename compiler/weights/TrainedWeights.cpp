#include "compiler/weights/TrainedWeights.h"

#include "compiler/weights/Adapters.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/support/Text.h"
#include "runtime/tensor/Safetensors.h"

namespace hlx {

Result<TrainedWeights> readTrainedWeights(ArrayRef<std::string> paths) {
  TrainedWeights trained;
  for (const std::string &path : paths) {
    HLX_ASSIGN(SafetensorsFile file, readSafetensors(path));
    std::erase_if(file.tensors, [](const auto &entry) {
      const std::string &name = entry.first;
      return name.starts_with(step::kFirstMomentPrefix) || name.starts_with(step::kSecondMomentPrefix) ||
             name == step::kOptimizer;
    });
    if (file.tensors.empty())
      return Status::error(inQuotes(path), " holds no weights");
    for (const auto &[name, tensor] : file.tensors)
      (isLoraTensor(name) ? trained.adapters : trained.weights)[name] = tensor;
  }
  return trained;
}

Status replaceWeights(Model &model, const NamedTensors &tensors) {
  llvm::StringMap<BufferOp> buffers;
  for (BufferOp buffer : model.module->getOps<BufferOp>())
    if (buffer.isWeight())
      buffers[buffer.getUserName()] = buffer;
  for (const auto &[name, tensor] : tensors) {
    BufferOp buffer = buffers.lookup(name);
    if (!buffer)
      return Status::error("--weights has ", inQuotes(name), ", but the model has no such weight");
    RankedTensorType type = buffer.getTensorType();
    if (tensor.shape != type.getShape().vec())
      return Status::error("--weights has ", inQuotes(name), " as ", describeShape(tensor.shape),
                           ", but the model's is ", describeShape(type.getShape()));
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
  if (!mergesAdapters || trained.adapters.empty())
    return {};
  HLX_ASSIGN(NamedTensors merged, mergeLora(*model.module, model.weights, trained.adapters));
  for (const auto &[name, tensor] : merged)
    model.weights[name] = trained.weights[name] = tensor;
  return {};
}

} // namespace hlx
