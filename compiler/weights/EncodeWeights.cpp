// f16:  read(w)             ->  cast(read(w))
// FP8:  matmul(x, read(w))  ->  matmul(x, cast(read(w))) * scales
//       any other read(w)   ->  cast(read(w)) * scales
#include "compiler/weights/EncodeWeights.h"

#include "compiler/ir/ModuleEditor.h"
#include "compiler/ir/RegisteredPass.h"
#include "runtime/support/Text.h"
#include "runtime/tensor/ScaledFloat8.h"
#include "llvm/ADT/StringSet.h"

namespace hlx {
namespace {

/// The largest magnitude expected of a drawn weight, in standard deviations.
constexpr double kDrawnRange = 6;

bool isRightOperand(mlir::OpOperand &use) {
  return isa<MatmulOp, GroupedMatmulOp>(use.getOwner()) && use.getOperandNumber() == 1;
}

bool feedsProductOrGather(Value value) {
  return llvm::any_of(value.getUses(), [](mlir::OpOperand &use) {
    Operation *user = use.getOwner();
    return isRightOperand(use) || isa<GatherOp>(user) || (isView(user) && feedsProductOrGather(user->getResult(0)));
  });
}

/// The weight's shape with the axis that its products sum over set to one. A table has a scale for each row.
Shape scaleShapeOf(ArrayRef<ReadOp> reads) {
  ArrayRef<int64_t> shape = shapeOf(ReadOp(reads.front()));
  bool isInputMajor = llvm::any_of(reads, [](ReadOp read) { return llvm::any_of(read->getUses(), isRightOperand); });
  Shape scaleShape(shape.begin(), shape.end());
  scaleShape[shape.size() - (isInputMajor ? 2 : 1)] = 1;
  return scaleShape;
}

/// Multiplies every use of `values` by `scales`: after the product where that is the same, and else before the use.
void applyScales(Builder &b, Value values, Value scales) {
  Value scaled;
  for (mlir::OpOperand *use : llvm::to_vector(llvm::make_pointer_range(values.getUses()))) {
    Operation *user = use->getOwner();
    if (auto transpose = dyn_cast<TransposeOp>(user)) {
      applyScales(b, transpose, b.transpose(scales, transpose.getPermutation()));
    } else if (isa<MatmulOp>(user) && isRightOperand(*use) && shapeOf(scales).end()[-2] == 1) {
      Value result = Builder::after(user).mul(user->getResult(0), scales);
      user->getResult(0).replaceAllUsesExcept(result, result.getDefiningOp());
    } else {
      scaled = scaled ? scaled : Builder::after(values.getDefiningOp()).mul(values, scales);
      use->set(scaled);
    }
  }
}

/// Gives a drawn weight the spread that fills FP8's range, and its scales the factor that undoes it.
void rescaleInitializer(BufferOp weight, BufferOp scales) {
  mlir::Builder attributes(weight.getContext());
  double mean = weight.getInitMean().value_or(0), stddev = weight.getInitStddev().value_or(0);
  double largest = std::fabs(mean) + kDrawnRange * stddev, scale = largest > 0 ? largest / kLargestFloat8 : 1;
  weight.setInitMeanAttr(attributes.getF64FloatAttr(mean / scale));
  weight.setInitStddevAttr(attributes.getF64FloatAttr(stddev / scale));
  scales.setInitMeanAttr(attributes.getF64FloatAttr(scale));
}

Status narrowData(NamedTensors &weights, const std::string &name, BufferOp scales) {
  HostTensor &data = weights.at(name);
  if (scales) {
    HLX_ASSIGN(ScaledFloat8 narrow, toScaledFloat8(data, scales.getTensorType().getShape().vec()));
    data = narrow.values;
    weights[scales.getUserName().str()] = narrow.scales;
    return {};
  }
  HLX_ASSIGN(data, data.convertedTo(ElementType::F16));
  if (llvm::any_of(data.toFloats(), [](float value) { return !std::isfinite(value); }))
    return Status::error("it holds a value beyond f16's range");
  return {};
}

LogicalResult narrowWeight(ModuleEditor &editor, BufferOp weight, ArrayRef<ReadOp> reads, StorageType type,
                           NamedTensors &weights) {
  std::string name = weight.getUserName().str();
  RankedTensorType wide = weight.getTensorType();
  BufferOp scales;
  if (type == StorageType::Fp8)
    scales = editor.addBuffer(Role::Frozen, joined(name, kScaleSuffix), wide.clone(scaleShapeOf(reads)));
  weight.setRole(Role::Frozen);
  weight.setType(wide.clone(storageElement(type, weight.getContext())));
  weight.removeDeclaredAttr();

  for (ReadOp read : reads) {
    Builder b = Builder::before(read);
    Value factors = scales ? b.read(scales) : Value();
    Value values = b.convert(b.read(weight), wide.getElementType());
    read.replaceAllUsesWith(values);
    read.erase();
    if (factors) {
      Builder beforeValues = Builder::before(values.getDefiningOp());
      applyScales(beforeValues, values, factors);
    }
  }

  if (scales && (weight.getInitMean() || weight.getInitStddev()))
    rescaleInitializer(weight, scales);
  if (!weights.contains(name))
    return success();
  if (Status status = narrowData(weights, name, scales); !status.ok())
    return mlir::emitError(mlir::UnknownLoc::get(weight.getContext()))
           << "cannot narrow " << inQuotes(name) << ": " << status.message();
  return success();
}

LogicalResult narrowModule(ModuleOp module, StorageType type, NamedTensors &weights) {
  if (type == StorageType::F32)
    return success();
  DenseMap<StringRef, SmallVector<ReadOp>> readsByBuffer;
  module.walk([&](ReadOp read) { readsByBuffer[read.getBuffer()].push_back(read); });

  ModuleEditor editor(module);
  for (BufferOp buffer : llvm::to_vector(module.getOps<BufferOp>())) {
    ArrayRef<ReadOp> reads = readsByBuffer[buffer.getSymName()];
    bool isWeight = buffer.getRole() == Role::Parameter || buffer.getRole() == Role::Frozen;
    bool isMatrix = buffer.getTensorType().getRank() >= 2 && buffer.getTensorType().getElementType().isF32();
    if (isWeight && isMatrix && llvm::any_of(reads, [](ReadOp read) { return feedsProductOrGather(read); }) &&
        failed(narrowWeight(editor, buffer, reads, type, weights)))
      return failure();
  }
  return success();
}

LogicalResult runAsPass(ModuleOp module, StringRef argument) {
  if (argument != "f16" && argument != "fp8")
    return module.emitError("expected --narrow-weights=f16 or --narrow-weights=fp8");
  NamedTensors none;
  return narrowModule(module, argument == "f16" ? StorageType::F16 : StorageType::Fp8, none);
}

const RegisteredPass kPass("narrow-weights", "Store matrices as f16 or fp8, by the argument", runAsPass);

} // namespace

LogicalResult narrowWeights(Model &model, StorageType type) {
  if (failed(narrowModule(*model.module, type, model.weights)))
    return failure();
  llvm::StringSet<> narrowed;
  for (BufferOp buffer : model.module->getOps<BufferOp>())
    if (buffer.getRole() == Role::Frozen && !buffer.getTensorType().getElementType().isF32())
      narrowed.insert(buffer.getUserName());
  for (TensorNote &note : model.notes)
    if (note.kind == TensorNote::Trainable && narrowed.contains(note.name))
      note = {note.name, TensorNote::Frozen, "stored in a narrow type"};
  return success();
}

} // namespace hlx
