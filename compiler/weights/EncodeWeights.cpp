// read @w   ->   dequantize(read @w, read @scales)
#include "compiler/weights/EncodeWeights.h"

#include "compiler/ir/Queries.h"
#include "compiler/weights/Adapters.h"
#include "dialects/hlx/ElementTypes.h"
#include "runtime/plan/StoredWeights.h"
#include "runtime/support/Text.h"

#include <cmath>

namespace hlx {
namespace {

/// The largest magnitude expected of a drawn weight, in standard deviations.
constexpr double kDrawnRange = 6;

bool feedsProductOrGather(Value value) {
  return llvm::any_of(value.getUses(), [](mlir::OpOperand &use) {
    Operation *user = use.getOwner();
    return isRightOperandOfProduct(use) || isa<GatherOp>(user) ||
           (isView(user) && feedsProductOrGather(user->getResult(0)));
  });
}

/// The weight's shape with the axis that its products sum over set to one. A table has a scale for each row.
Shape scaleShapeOf(BufferOp weight, ArrayRef<ReadOp> reads) {
  if (std::optional<ArrayRef<int64_t>> inFile = weight.getSourceScales())
    return inFile->vec();
  ArrayRef<int64_t> shape = shapeOf(ReadOp(reads.front()));
  bool isInputMajor =
      llvm::any_of(reads, [](ReadOp read) { return llvm::any_of(read->getUses(), isRightOperandOfProduct); });
  Shape scaleShape(shape.begin(), shape.end());
  scaleShape[shape.size() - (isInputMajor ? 2 : 1)] = 1;
  return scaleShape;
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

/// A 16-bit source is left to the backend, since what is best for it depends on the target.
const WeightEncoding *quantisedSourceOf(BufferOp weight) {
  const WeightEncoding *source = findEncoding(weight.getSource().value_or(""));
  return source && (isBlockType(source->storedType) || weight.getSourceScales()) ? source : nullptr;
}

void reportFallbacks(ModuleOp module, const WeightEncoding &wanted,
                     const std::map<std::string_view, SmallVector<BufferOp>> &weightsByFallback) {
  for (const auto &[fallback, weights] : weightsByFallback)
    mlir::emitWarning(mlir::UnknownLoc::get(module.getContext()))
        << StringRef(wanted.name) << " needs rows of a multiple of " << blockLength(wanted.storedType) << ", so "
        << weights.size() << (weights.size() == 1 ? " weight is" : " weights are") << " stored as "
        << StringRef(fallback) << ", such as " << inQuotes(BufferOp(weights.front()).getUserName());
}

} // namespace

SmallVector<DequantizeOp> encodeBuffer(ModuleEditor &editor, BufferOp weight, ArrayRef<ReadOp> reads,
                                       const WeightEncoding &encoding) {
  RankedTensorType type = weight.getTensorType();
  BufferOp scales;
  if (encoding.hasChannelScales) {
    scales = editor.addBuffer(Role::Frozen, joined(weight.getUserName().str(), kScaleSuffix),
                              type.clone(scaleShapeOf(weight, reads)));
    weight.setScales(scales.getSymName());
    if (weight.getInitMean() || weight.getInitStddev())
      rescaleInitializer(weight, scales);
  }
  weight.setRole(Role::Frozen);
  weight.setEncoding(StringRef(encoding.name));
  weight.setType(RankedTensorType::get(encoding.storedShape(type.getShape()),
                                       storedElement(encoding.storedType, weight.getContext())));
  weight.removeDeclaredAttr();

  return llvm::map_to_vector(reads, [&](ReadOp read) {
    Builder b = Builder::before(read);
    Value factors = scales ? b.read(scales) : Value();
    auto values = b.make<DequantizeOp>(type, StringRef(encoding.name), b.read(weight), factors);
    read.replaceAllUsesWith(values.getResult());
    read.erase();
    return values;
  });
}

std::vector<Matrix> findMatrices(ModuleOp module) {
  DenseMap<StringRef, SmallVector<ReadOp>> readsByBuffer;
  module.walk([&](ReadOp read) { readsByBuffer[read.getBuffer()].push_back(read); });
  std::vector<Matrix> matrices;
  for (BufferOp buffer : module.getOps<BufferOp>()) {
    const SmallVector<ReadOp> &reads = readsByBuffer[buffer.getSymName()];
    RankedTensorType type = buffer.getTensorType();
    if (buffer.isWeight() && type.getRank() >= 2 && type.getElementType().isF32() &&
        llvm::any_of(reads, [](ReadOp read) { return feedsProductOrGather(read); }))
      matrices.push_back({buffer, reads});
  }
  return matrices;
}

LogicalResult encodeWeights(ModuleOp module, const EncodeOptions &options) {
  std::vector<Matrix> matrices = findMatrices(module);
  // Adapters are small, and a run loads new values into them.
  std::erase_if(matrices, [&](Matrix &matrix) {
    return isLoraTensor(matrix.weight.getUserName()) ||
           (options.keepsParameters && matrix.weight.getRole() == Role::Parameter);
  });
  bool wantsFloats = options.encoding && options.encoding->storedType == ElementType::F32;
  if (options.encoding && !wantsFloats && options.keepsParameters && matrices.empty())
    return mlir::emitError(mlir::UnknownLoc::get(module.getContext()))
           << "--weight-type applies to frozen matrices, and trained weights stay f32; add --lora RANK, --freeze GLOB "
              "or --loss none";

  ModuleEditor editor(module);
  std::map<std::string_view, SmallVector<BufferOp>> weightsByFallback;
  for (auto &[weight, reads] : matrices) {
    const WeightEncoding *encoding = quantisedSourceOf(weight);
    if (options.encoding)
      encoding = &options.encoding->fitting(weight.getTensorType().getShape());
    if (options.encoding && encoding != options.encoding)
      weightsByFallback[encoding->name].push_back(weight);
    if (wantsFloats)
      weight.removeSourceAttr();
    else if (encoding)
      encodeBuffer(editor, weight, reads, *encoding);
  }
  if (options.encoding)
    reportFallbacks(module, *options.encoding, weightsByFallback);
  return success();
}

} // namespace hlx
