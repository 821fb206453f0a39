// read @w   ->   dequantize(read @w, read @scales)
#include "compiler/weights/EncodeWeights.h"

#include "compiler/ir/Queries.h"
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
Shape scaleShapeOf(ArrayRef<ReadOp> reads) {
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

} // namespace

SmallVector<DequantizeOp> encodeBuffer(ModuleEditor &editor, BufferOp weight, ArrayRef<ReadOp> reads,
                                       const WeightEncoding &encoding) {
  RankedTensorType type = weight.getTensorType();
  BufferOp scales;
  if (encoding.hasChannelScales) {
    scales = editor.addBuffer(Role::Frozen, joined(weight.getUserName().str(), kScaleSuffix),
                              type.clone(scaleShapeOf(reads)));
    weight.setScales(scales.getSymName());
    if (weight.getInitMean() || weight.getInitStddev())
      rescaleInitializer(weight, scales);
  }
  weight.setRole(Role::Frozen);
  weight.setEncoding(StringRef(encoding.name));
  weight.setType(type.clone(storedElement(encoding.storedType, weight.getContext())));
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

void encodeWeights(ModuleOp module, const WeightEncoding &encoding) {
  DenseMap<StringRef, SmallVector<ReadOp>> readsByBuffer;
  module.walk([&](ReadOp read) { readsByBuffer[read.getBuffer()].push_back(read); });
  ModuleEditor editor(module);
  for (BufferOp buffer : llvm::to_vector(module.getOps<BufferOp>())) {
    ArrayRef<ReadOp> reads = readsByBuffer[buffer.getSymName()];
    bool isMatrix = buffer.getTensorType().getRank() >= 2 && buffer.getTensorType().getElementType().isF32();
    if (buffer.isWeight() && isMatrix && llvm::any_of(reads, [](ReadOp read) { return feedsProductOrGather(read); }))
      encodeBuffer(editor, buffer, reads, encoding);
  }
}

Result<EncodedWeight> encodeValues(BufferOp weight, const HostTensor &values) {
  Shape scaleShape;
  if (weight.getScales())
    scaleShape =
        mlir::SymbolTable::lookupNearestSymbolFrom<BufferOp>(weight, weight.getScalesAttr()).getTensorType().getShape();
  Result<EncodedWeight> encoded = findEncoding(*weight.getEncoding())->encode(values, scaleShape);
  if (!encoded.ok())
    return Status::error("cannot store ", inQuotes(weight.getUserName()), " as ", weight.getEncoding()->str(), ": ",
                         encoded.status().message());
  return encoded;
}

} // namespace hlx
