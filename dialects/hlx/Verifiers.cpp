#include "dialects/hlx/ElementTypes.h"
#include "dialects/hlx/Ops.h"
#include "runtime/tensor/Encodings.h"

namespace hlx {
namespace {

LogicalResult require(Operation *op, bool condition, const llvm::Twine &expectation) {
  return condition ? success() : op->emitOpError("expects ") << expectation;
}

LogicalResult requireShape(Operation *op, Value value, ArrayRef<int64_t> shape, StringRef what) {
  if (!value || shapeOf(value) == shape)
    return success();
  return op->emitOpError("expects ") << what << " of shape [" << shape << "], got [" << shapeOf(value) << "]";
}

LogicalResult requireRank(Operation *op, ValueRange values, int64_t rank) {
  return require(op, llvm::all_of(values, [&](Value value) { return rankOf(value) == rank; }),
                 "operands of rank " + llvm::Twine(rank));
}

LogicalResult requireAxis(Operation *op, Value value, int64_t axis) {
  return require(op, axis >= 0 && axis < rankOf(value), "an axis below the rank, got " + llvm::Twine(axis));
}

LogicalResult all(std::initializer_list<LogicalResult> results) { return success(llvm::all_of(results, succeeded)); }

Dims withAxis(Value value, int64_t axis, int64_t size) {
  Dims shape(shapeOf(value));
  shape[axis] = size;
  return shape;
}

/// `part` is the elements `start + i * stride` of `whole`.
LogicalResult verifyAxisRange(Operation *op, Value whole, Value part, int64_t axis, int64_t start, int64_t stride) {
  if (failed(requireAxis(op, whole, axis)) || failed(requireAxis(op, part, axis)))
    return failure();
  int64_t length = shapeOf(part)[axis], limit = shapeOf(whole)[axis], last = start + (length - 1) * stride;
  bool inside = length == 0 || (start >= 0 && start < limit && last >= 0 && last < limit);
  return all({requireShape(op, part, withAxis(whole, axis, length), "a part"),
              require(op, stride != 0 && inside, "a non-zero stride and a range inside the axis")});
}

LogicalResult verifyBufferUse(Operation *op, mlir::FlatSymbolRefAttr name, Type type,
                              mlir::SymbolTableCollection &symbols) {
  auto buffer = symbols.lookupNearestSymbolFrom<BufferOp>(op, name);
  if (!buffer)
    return op->emitOpError("names no buffer: ") << name;
  if (buffer.getType() != type)
    return op->emitOpError("has type ") << type << ", but " << name << " has " << buffer.getType();
  return success();
}

bool broadcastsTo(ArrayRef<int64_t> from, ArrayRef<int64_t> to) {
  return std::ranges::equal(from, to, [](int64_t size, int64_t wanted) { return size == wanted || size == 1; });
}

LogicalResult verifyFunction(Operation *op, const ElementwiseFunction &function, Value result) {
  bool takesBooleans = function.has(FunctionProperty::TakesBooleans);
  if (isFloat(result) ? bool(function.ofFloats) : isBool(result) ? takesBooleans : bool(function.ofIntegers))
    return success();
  return op->emitOpError("expects ") << (takesBooleans         ? "booleans or integers"
                                         : function.ofIntegers ? "floats or integers"
                                                               : "floats");
}

LogicalResult verifyEncoded(Operation *op, StringRef name, RankedTensorType stored, bool hasScales) {
  const WeightEncoding *encoding = findEncoding(name);
  if (!encoding)
    return op->emitOpError("has the unknown encoding '") << name << "'";
  Type element = storedElement(encoding->storedType, op->getContext());
  if (stored.getElementType() != element)
    return op->emitOpError("expects ") << name << " to be stored as " << element;
  return require(op, hasScales == encoding->hasChannelScales, (hasScales ? "no scales for " : "scales for ") + name);
}

/// One for all examples, or one for each.
LogicalResult requirePosition(Operation *op, Value position, int64_t examples) {
  return requireShape(op, position, position && rankOf(position) > 0 ? Dims{examples} : Dims(), "a position");
}

LogicalResult verifyAttention(AttentionOpInterface op, Value output) {
  if (failed(requireRank(op, {op.getQuery(), op.getKey(), op.getValue()}, 4)))
    return failure();
  ArrayRef<int64_t> q = shapeOf(op.getQuery()), k = shapeOf(op.getKey());
  int64_t valueSize = shapeOf(op.getValue())[3];
  return all({requireShape(op, op.getKey(), {q[0], k[1], k[2], q[3]}, "a key"),
              requireShape(op, op.getValue(), {q[0], k[1], k[2], valueSize}, "a value"),
              requireShape(op, output, {q[0], q[1], q[2], valueSize}, "an output"),
              requireShape(op, op.getLogSum(), {q[0], q[2], q[1], 2}, "a log-sum"),
              requireShape(op, op.getBias(), {q[0], q[2], q[1], k[1]}, "a bias"),
              requirePosition(op, op.getPosition(), q[0]),
              requireShape(op, op.getFirstKey(), {q[0], q[1]}, "a first key"),
              requireShape(op, op.getDropoutRate(), {}, "a dropout rate"),
              require(op, k[2] > 0 && q[2] % k[2] == 0, "the key heads to divide the query heads"),
              require(op, !op.getDropoutRate() == !op.getRandomKey(), "a dropout rate and a key together")});
}

/// `integers` are the rows of `matrix` if `depthAxis` is 1, and its columns if it is 0.
LogicalResult verifyQuantize(Operation *op, Value matrix, int64_t depthAxis, Value integers, Value scales) {
  if (failed(requireRank(op, matrix, 2)))
    return failure();
  int64_t depth = shapeOf(matrix)[depthAxis], outer = shapeOf(matrix)[1 - depthAxis];
  return all({require(op, depth > 0 && depth % QuantizeRowsOp::kRotation == 0, "a K that is a multiple of 16"),
              requireShape(op, integers, {outer, depth}, "integers"), requireShape(op, scales, outer, "scales")});
}

} // namespace

LogicalResult BufferOp::verify() {
  if (getEncoding() && failed(all({verifyEncoded(*this, *getEncoding(), getTensorType(), bool(getScales())),
                                   require(*this, getRole() == Role::Frozen, "an encoded weight to be frozen")})))
    return failure();
  return require(*this, getOffset() == 0 || (getOffset() > 0 && getWithin()), "an offset only within another buffer");
}

LogicalResult EntryOp::verify() {
  DenseSet<mlir::Attribute> written;
  for (WriteOp write : getOps<WriteOp>())
    if (!written.insert(write.getBufferAttr()).second)
      return write.emitOpError("writes ") << write.getBufferAttr() << " a second time";
  return success();
}

LogicalResult ReadOp::verifySymbolUses(mlir::SymbolTableCollection &symbols) {
  return verifyBufferUse(*this, getBufferAttr(), getType(), symbols);
}

LogicalResult WriteOp::verifySymbolUses(mlir::SymbolTableCollection &symbols) {
  return verifyBufferUse(*this, getBufferAttr(), getValue().getType(), symbols);
}

LogicalResult KernelOp::verify() {
  auto yield = getBody()->empty() ? YieldOp() : dyn_cast<YieldOp>(getBody()->back());
  return all({require(*this, llvm::equal(getBody()->getArgumentTypes(), getOperandTypes()), "an argument per operand"),
              require(*this, yield && llvm::equal(yield.getOperandTypes(), getResultTypes()), "to yield its results")});
}

LogicalResult ConstantOp::verify() { return require(*this, isa<mlir::DenseElementsAttr>(getValue()), "dense data"); }

LogicalResult IotaOp::verify() { return requireAxis(*this, getResult(), getAxis()); }

LogicalResult RandomOp::verify() {
  if (failed(requireAxis(*this, getResult(), 0)))
    return failure();
  return requireShape(*this, getKey(), rankOf(getKey()) > 1 ? Dims{shapeOf(getResult())[0], 4} : Dims{4}, "a key");
}

LogicalResult UnaryOp::verify() { return verifyFunction(*this, getFunction(), getResult()); }

LogicalResult BinaryOp::verify() { return verifyFunction(*this, getFunction(), getResult()); }

LogicalResult DequantizeOp::verify() {
  if (failed(verifyEncoded(*this, getEncoding(), typeOf(getStored()), bool(getScales()))))
    return failure();
  const WeightEncoding &encoding = *findEncoding(getEncoding());
  ArrayRef<int64_t> shape = shapeOf(getResult());
  if (failed(require(*this, fitsBlocks(encoding.storedType, shape), "rows of whole blocks")) ||
      failed(requireShape(*this, getStored(), encoding.storedShape(shape), "a stored weight")))
    return failure();
  auto divides = [](int64_t scales, int64_t size) { return scales == size || (scales > 0 && size % scales == 0); };
  return require(*this, !getScales() || std::ranges::equal(shapeOf(getScales()), shape, divides),
                 "scales whose axes divide the result's");
}

LogicalResult ReshapeOp::verify() {
  return require(*this, sizeOf(getInput()) == sizeOf(getResult()), "the same number of elements");
}

LogicalResult TransposeOp::verify() {
  Dims sorted(getPermutation()), shape;
  llvm::sort(sorted);
  if (failed(require(*this, llvm::equal(sorted, llvm::seq<int64_t>(rankOf(getInput()))), "a permutation of the axes")))
    return failure();
  for (int64_t axis : getPermutation())
    shape.push_back(shapeOf(getInput())[axis]);
  return requireShape(*this, getResult(), shape, "a result");
}

LogicalResult BroadcastOp::verify() {
  return require(*this, broadcastsTo(shapeOf(getInput()), shapeOf(getResult())),
                 "the same rank, and only axes of size one to change");
}

LogicalResult SliceOp::verify() {
  return verifyAxisRange(*this, getInput(), getResult(), getAxis(), getStart(), getStride());
}

LogicalResult PadOp::verify() {
  return verifyAxisRange(*this, getResult(), getInput(), getAxis(), getStart(), getStride());
}

LogicalResult ConcatOp::verify() {
  if (failed(requireAxis(*this, getResult(), getAxis())) ||
      failed(requireRank(*this, getInputs(), rankOf(getResult()))))
    return failure();
  int64_t total = 0;
  for (Value input : getInputs()) {
    int64_t length = shapeOf(input)[getAxis()];
    if (failed(requireShape(*this, input, withAxis(getResult(), getAxis(), length), "an input")))
      return failure();
    total += length;
  }
  return requireShape(*this, getResult(), withAxis(getResult(), getAxis(), total), "a result");
}

LogicalResult ReduceOp::verify() {
  if (failed(requireAxis(*this, getInput(), getAxis())))
    return failure();
  Dims shape(shapeOf(getInput()));
  shape.erase(shape.begin() + getAxis());
  return all({requireShape(*this, getResult(), shape, "a result"),
              require(*this, isFloat(getInput()) || (isInt(getInput()) && getKind() != ReduceKind::LogSumExp),
                      "floats, or integers for all but logsumexp")});
}

LogicalResult MatmulOp::verify() {
  int64_t rank = rankOf(getLhs());
  if (failed(require(*this, (rank == 2 || rank == 3) && rankOf(getRhs()) == rank, "operands of rank 2, or of rank 3")))
    return failure();
  Dims result = withAxis(getLhs(), rank - 1, shapeOf(getRhs()).back()), rhs = result;
  rhs[rank - 2] = shapeOf(getLhs()).back();
  return all(
      {requireShape(*this, getRhs(), rhs, "a right operand"), requireShape(*this, getResult(), result, "a result")});
}

LogicalResult GroupedMatmulOp::verify() {
  bool byRows = getAxis() == GroupAxis::Rows;
  if (failed(requireRank(*this, getLhs(), 2)) || failed(requireRank(*this, getRhs(), byRows ? 3 : 2)) ||
      failed(requireRank(*this, getBounds(), 1)))
    return failure();
  int64_t groups = sizeOf(getBounds()) - 1, m = shapeOf(getLhs())[0], k = shapeOf(getLhs())[1],
          n = shapeOf(getRhs()).back();
  return all({requireShape(*this, getRhs(), byRows ? Dims{groups, k, n} : Dims{k, n}, "a right operand"),
              requireShape(*this, getResult(), byRows ? Dims{m, n} : Dims{groups, m, n}, "a result"),
              require(*this, (byRows ? m : k) % kAlignment == 0, "a grouped axis that is a multiple of 128")});
}

LogicalResult GatherOp::verify() {
  if (failed(requireRank(*this, getTable(), 3)) || failed(requireRank(*this, getIndices(), 2)))
    return failure();
  int64_t count = shapeOf(getIndices())[1];
  return all({requireShape(*this, getIndices(), {shapeOf(getTable())[0], count}, "indices"),
              requireShape(*this, getResult(), withAxis(getTable(), 1, count), "a result")});
}

LogicalResult ScatterOp::verify() {
  if (failed(requireRank(*this, getBase(), 3)) || failed(requireRank(*this, getIndices(), 2)))
    return failure();
  int64_t count = shapeOf(getIndices())[1];
  return all({requireShape(*this, getIndices(), {shapeOf(getBase())[0], count}, "indices"),
              requireShape(*this, getUpdates(), withAxis(getBase(), 1, count), "updates"),
              require(*this, !isBool(getBase()) && elementOf(getBase()) == elementOf(getUpdates()),
                      "a base and updates of one float or integer type")});
}

LogicalResult InsertOp::verify() {
  if (failed(requireRank(*this, {getBase(), getUpdate()}, 3)))
    return failure();
  return all({requireShape(*this, getUpdate(), withAxis(getBase(), 1, shapeOf(getUpdate())[1]), "an update"),
              requirePosition(*this, getPosition(), shapeOf(getBase())[0]),
              require(*this, elementOf(getBase()) == elementOf(getUpdate()), "a base and an update of one type")});
}

LogicalResult TopKOp::verify() {
  if (failed(requireRank(*this, {getInput(), getValues()}, 2)))
    return failure();
  int64_t k = shapeOf(getValues())[1];
  return all({requireShape(*this, getValues(), withAxis(getInput(), 1, k), "values"),
              requireShape(*this, getIndices(), shapeOf(getValues()), "indices"),
              require(*this, k <= shapeOf(getInput())[1], "no more results than columns"),
              require(*this, !isBool(getInput()) && elementOf(getInput()) == elementOf(getValues()),
                      "an input and values of one float or integer type")});
}

LogicalResult SoftmaxOp::verify() { return requireAxis(*this, getInput(), 0); }

LogicalResult NormOp::verify() {
  if (failed(requireAxis(*this, getInput(), 0)))
    return failure();
  return all({requireShape(*this, getResult(), shapeOf(getInput()), "a result"),
              requireShape(*this, getScale(), shapeOf(getInput()).drop_back(), "a scale")});
}

LogicalResult CrossEntropyOp::verify() {
  if (failed(requireRank(*this, getLogits(), 2)))
    return failure();
  ArrayRef<int64_t> rows = shapeOf(getLogits()).drop_back();
  return all({requireShape(*this, getLabels(), rows, "labels"), requireShape(*this, getLosses(), rows, "losses"),
              requireShape(*this, getLogSum(), rows, "a log-sum")});
}

LogicalResult DeltaRuleOp::verify() {
  if (failed(requireRank(*this, {getQuery(), getValue()}, 4)))
    return failure();
  return all({requireShape(*this, getValue(), withAxis(getQuery(), 3, shapeOf(getValue())[3]), "a value"),
              requireShape(*this, getLogDecay(), withAxis(getQuery(), 3, 1), "a log-decay"),
              requireShape(*this, getRate(), withAxis(getQuery(), 3, 1), "a rate")});
}

LogicalResult ConvolutionOp::verify() {
  if (failed(requireRank(*this, {getInput(), getFilters(), getResult()}, std::ssize(getBefore()) + 2)))
    return failure();
  ArrayRef<int64_t> input = shapeOf(getInput()), filters = shapeOf(getFilters()), result = shapeOf(getResult());
  auto isPositive = [](int64_t size) { return size > 0; };
  return all({require(*this, getDilations().size() == getBefore().size() && llvm::all_of(getDilations(), isPositive),
                      "a positive dilation for each spatial axis"),
              require(*this, llvm::all_of(filters.drop_front().drop_back(), isPositive), "at least one tap"),
              require(*this, input.back() == filters.back(), "filters with the input's channels"),
              require(*this, result.front() == input.front() && result.back() == filters.front(),
                      "a result with the input's examples and a channel for each filter")});
}

LogicalResult QuantizeRowsOp::verify() { return verifyQuantize(*this, getInput(), 1, getIntegers(), getScales()); }

LogicalResult QuantizeColumnsOp::verify() {
  return all({verifyQuantize(*this, getInput(), 0, getIntegers(), getScales()),
              requireShape(*this, getKnownScales(), shapeOf(getScales()), "known scales")});
}

RankedTensorType ToFragmentsOp::typeFor(RankedTensorType input, bool isLeft) {
  return input.cloneWithEncoding(mlir::StringAttr::get(input.getContext(), isLeft ? "lhs_fragments" : "rhs_fragments"));
}

LogicalResult ToFragmentsOp::verify() {
  Type element = elementOf(getInput());
  bool suitsMatrices = element.isF16() || element.isBF16() || (element.isInteger(8) && !isLeft());
  auto readsFragments = [&](mlir::OpOperand &use) {
    auto product = dyn_cast<ProductOpInterface>(use.getOwner());
    if (!product)
      return isa<YieldOp>(use.getOwner());
    return &use == (isLeft() ? &product.getLhsMutable() : &product.getRhsMutable()) &&
           !typeOf(isLeft() ? product.getRhs() : product.getLhs()).getEncoding();
  };
  return all(
      {require(*this, rankOf(getInput()) >= 2 && suitsMatrices,
               "matrices of 16-bit floats, or on the right of 8-bit integers"),
       require(*this, getType() == typeFor(typeOf(getInput()), isLeft()), "its input's type in fragments as a result"),
       require(*this, llvm::all_of(getResult().getUses(), readsFragments),
               "to be read only by products, on the side that its type names, and beside a plain operand")});
}

LogicalResult FusedMatmulOp::verify() {
  if (failed(require(*this, !getLhsScales() == !getRhsScales() && !getThinLhs() == !getThinRhs(),
                     "scales and thin operands in pairs")) ||
      failed(requireRank(*this, {getLhs(), getRhs(), getThinLhs() ? Value(getThinLhs()) : getLhs()}, 2)))
    return failure();
  int64_t m = shapeOf(getLhs())[0], k = shapeOf(getLhs())[1], n = shapeOf(getRhs())[1];
  int64_t thinK = getThinLhs() ? shapeOf(getThinLhs())[1] : 0;
  auto hasRightType = [&](Value operand) { return isInt8() ? elementOf(operand).isInteger(8) : isFloat(operand); };
  return all({requireShape(*this, getRhs(), {k, n}, "a right operand"),
              requireShape(*this, getResult(), {m, n}, "a result"), requireShape(*this, getLhsScales(), m, "scales"),
              requireShape(*this, getRhsScales(), n, "scales"), requireShape(*this, getBounds(), 2, "bounds"),
              requireShape(*this, getThinLhs(), {m, thinK}, "a thin operand"),
              requireShape(*this, getThinRhs(), {thinK, n}, "a thin operand"),
              require(*this, hasRightType(getLhs()) && hasRightType(getRhs()), "i8 operands with scales, else floats"),
              require(*this, !isInt8() || k <= kLongestIntegerSum, "a K whose integer sums cannot overflow")});
}

LogicalResult UnzipOp::verify() {
  if (failed(requireRank(*this, getInput(), 2)))
    return failure();
  int64_t m = shapeOf(getInput())[0], n = shapeOf(getInput())[1];
  return all({require(*this, getInput().getDefiningOp<ProductOpInterface>() && getInput().hasOneUse(),
                      "to be the only use of a product"),
              require(*this, n % (2 * kColumnsAtATime) == 0, "a multiple of 8 columns"),
              requireShape(*this, getFirst(), {m, n / 2}, "a result"),
              requireShape(*this, getSecond(), {m, n / 2}, "a result")});
}

LogicalResult AttentionOp::verify() { return verifyAttention(*this, getResult()); }

LogicalResult AttentionGradOp::verify() {
  return all({verifyAttention(*this, getOutput()),
              requireShape(*this, getOutputGrad(), shapeOf(getOutput()), "an output gradient"),
              requireShape(*this, getQueryGrad(), shapeOf(getQuery()), "a query gradient"),
              requireShape(*this, getKeyGrad(), shapeOf(getKey()), "a key gradient"),
              requireShape(*this, getValueGrad(), shapeOf(getValue()), "a value gradient")});
}

} // namespace hlx
