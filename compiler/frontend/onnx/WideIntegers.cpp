#include "compiler/frontend/onnx/WideIntegers.h"

#include "compiler/frontend/onnx/Operators.h"

namespace hlx::importer {
namespace {

/// A little below 2^31, since the floats that stand in for integers are rounded.
constexpr double kLargest = 0x1p31 - 0x1p10;

constexpr StringRef kGrowingOperators[] = {
    "Add",      "CumProd",  "CumSum",     "Einsum",     "Gemm",      "MatMul",          "Mul", "PRelu", "Range",
    "ReduceL1", "ReduceL2", "ReduceMean", "ReduceProd", "ReduceSum", "ReduceSumSquare", "Sub", "Sum"};
/// With those, the operators for which a saturated integer is not as good as the true one.
constexpr StringRef kOtherArithmetic[] = {"Abs", "BitwiseAnd", "BitwiseNot", "BitwiseOr", "BitwiseXor",
                                          "Div", "Mod",        "Neg",        "Pow"};

bool isUnsigned(ElementType type) { return type == ElementType::U32 || type == ElementType::U64; }

/// Whether the op can give a larger integer than it takes.
bool mayOverflow(Operation *op) {
  if (auto binary = dyn_cast<BinaryOp>(op))
    return llvm::is_contained({BinaryKind::Add, BinaryKind::Sub, BinaryKind::Mul}, binary.getKind());
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return reduce.getKind() == ReduceKind::Sum || reduce.getKind() == ReduceKind::Prod;
  auto scatter = dyn_cast<ScatterOp>(op);
  return scatter && (scatter.getKind() == ScatterKind::Add || scatter.getKind() == ScatterKind::Mul);
}

/// The same op on floats, which do not wrap.
Value inFloats(Call &call, Operation *op) {
  auto indexing = dyn_cast<IndexingOpInterface>(op);
  auto operands = llvm::map_to_vector(op->getOpOperands(), [&](mlir::OpOperand &use) {
    return indexing && &use == &indexing.getIndexOperand() ? use.get() : call.toFloats(use.get());
  });
  Operation *copy = call.clone(*op);
  copy->setOperands(operands);
  Value result = copy->getResult(0);
  result.setType(typeOf(result).clone(call.getF32Type()));
  return result;
}

/// A multiplicative hash overflows for nearly any data, and that is better said now than at the first step.
void refuseHash(Call &call) {
  constexpr double kRootOfLargest = 46340;
  auto takesLowBits = [](const Use &use) { return use.node->op == "Mod" || use.node->op.starts_with("Bitwise"); };
  ConstantEvaluator &constants = call.importer.constants;
  if (call.node.op != "Mul" || call.node.outputs.empty() ||
      constants.isConstant(call.input(0)) == constants.isConstant(call.input(1)) ||
      !call.importer.uses.find(call.node.outputs[0], {"Add", "Sub"}, takesLowBits))
    return;
  if (const Elements *factors = constants.evaluate(call.input(constants.isConstant(call.input(0)) ? 0 : 1)))
    require(llvm::all_of(*factors, [](double factor) { return std::abs(factor) <= kRootOfLargest; }),
            "the product of this hash does not fit the 32 bits in which integers are computed");
}

} // namespace

bool isWideInteger(ElementType type) { return type == ElementType::I64 || isUnsigned(type); }

void checkFits(Call &call, Value floats, ElementType type) {
  call.importer.checks.add(call.node, floats, {isUnsigned(type) ? 0 : -kLargest, kLargest},
                           "a result does not fit the 32 bits in which integers are computed");
}

void WideIntegers::noteConstant(Value constant, Elements values) {
  if (llvm::all_of(values, [](double value) { return value >= INT32_MIN && value <= INT32_MAX; }))
    return;
  mayBeSaturated.insert(constant);
  trueValues[constant] = std::move(values);
}

const Elements *WideIntegers::trueValuesOf(Value constant) const {
  auto found = trueValues.find(constant);
  return found == trueValues.end() ? nullptr : &found->second;
}

void WideIntegers::checkUnsaturated(Call &call, Value value) const {
  if (mayBeSaturated.contains(value))
    call.importer.checks.add(call.node, value, {INT32_MIN + 1.0, INT32_MAX - 1.0},
                             "a constant does not fit the 32 bits in which integers are computed");
}

void WideIntegers::trace(Call &call, Operation *last, ArrayRef<Value> results, ElementType resultType) {
  StringRef op = call.node.op;
  bool grows = llvm::is_contained(kGrowingOperators, op), computes = grows || llvm::is_contained(kOtherArithmetic, op);
  if (isWideInteger(resultType) && (grows || op.starts_with("Scatter"))) {
    SmallVector<Operation *> made;
    for (Operation *next = &call.getBlock()->back(); next != last; next = next->getPrevNode())
      if (mayOverflow(next) && isInt(next->getResult(0)) && (grows || isa<ScatterOp>(next)))
        made.push_back(next);
    for (Operation *overflowing : made)
      checkFits(call, inFloats(call, overflowing), resultType);
    refuseHash(call);
  }
  if (isUnsigned(resultType) && op == "BitwiseNot")
    checkFits(call, call.toFloats(results.front()), resultType);

  // Only a slice's data reaches its result, and nothing reaches a shape.
  size_t reaching = op == "Slice" ? 1 : op == "Shape" || op == "Size" ? 0 : call.inputCount();
  for (size_t index = 0; index < reaching; ++index) {
    Value input = call.has(index) ? call.operand(index).value : Value();
    if (computes)
      checkUnsaturated(call, input);
    else if (mayBeSaturated.contains(input))
      mayBeSaturated.insert_range(llvm::make_filter_range(results, isInt));
  }
}

} // namespace hlx::importer
