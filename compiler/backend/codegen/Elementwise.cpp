// The GLSL for each elementwise op. Functions that GLSL lacks, or gets wrong on some driver, are in math.glsl.
#include "compiler/backend/codegen/Emitter.h"

namespace hlx {
namespace {

/// `$0`, `$1` and `$2` stand for the operands. Unless the pattern also works on vectors, it is printed for each lane.
struct Pattern {
  std::string text;
  bool takesVectors = false;
};

Pattern patternOf(UnaryOp op) {
  switch (op.getKind()) {
    using enum UnaryKind;
  case Neg:
    return {"-$0", true};
  case Not:
    return {isBool(op) ? "!$0" : "int($0 == 0)"};
  case Abs:
  case Floor:
  case Ceil:
  case Exp:
    return {stringifyEnum(op.getKind()).str() + "($0)", true};
  default:
    return {"hlx_" + stringifyEnum(op.getKind()).str() + "($0)"};
  }
}

Pattern patternOf(BinaryOp op) {
  switch (op.getKind()) {
    using enum BinaryKind;
  case Add:
    return {"$0 + $1", true};
  case Sub:
    return {"$0 - $1", true};
  case Mul:
    return {"$0 * $1", true};
  case And:
    return isBool(op) ? Pattern{"$0 && $1"} : Pattern{"$0 & $1", true};
  case Or:
    return isBool(op) ? Pattern{"$0 || $1"} : Pattern{"$0 | $1", true};
  case Xor:
    return isBool(op) ? Pattern{"$0 != $1"} : Pattern{"$0 ^ $1", true};
  case Div:
    if (isFloat(op))
      return {"$0 / $1", true};
    [[fallthrough]];
  default:
    return {"hlx_" + stringifyEnum(op.getKind()).str() + "($0, $1)"};
  }
}

Pattern patternOf(CompareOp op) {
  constexpr const char *kOperators[] = {"==", "!=", "<", "<=", ">", ">="};
  std::string symbol = kOperators[int(op.getPredicate())];
  if (isBool(op.getLhs()))
    return {"int($0) " + symbol + " int($1)"};
  // Drivers fold `x != x` to false.
  if (isFloat(op.getLhs()) && op.getLhs() == op.getRhs() && op.getPredicate() <= Predicate::Ne)
    return {op.getPredicate() == Predicate::Ne ? "isNan($0)" : "!isNan($0)"};
  return {"$0 " + symbol + " $1"};
}

std::string substitute(std::string pattern, ArrayRef<Expression> operands) {
  for (size_t at = pattern.find('$'); at != std::string::npos; at = pattern.find('$', at))
    pattern.replace(at, 2, operands[pattern[at + 1] - '0'].text);
  return pattern;
}

} // namespace

std::string printElementwise(Operation *op, ArrayRef<Expression> operands) {
  Expression result{"", elementOf(op->getResult(0)), operands.front().isVector};
  Pattern pattern{"mix($2, $1, $0)", true};
  if (auto unary = dyn_cast<UnaryOp>(op))
    pattern = patternOf(unary);
  else if (auto binary = dyn_cast<BinaryOp>(op))
    pattern = patternOf(binary);
  else if (auto compare = dyn_cast<CompareOp>(op))
    pattern = patternOf(compare);
  else if (isa<StopGradientOp>(op))
    pattern = {"$0", true};
  else if (isa<CastOp>(op))
    pattern = {result.type() + "($0)", true};

  if (!result.isVector || pattern.takesVectors)
    return substitute(pattern.text, operands);
  for (int64_t lane = 0; lane < kLanes; ++lane) {
    auto lanes = llvm::map_to_vector(operands, [&](const Expression &operand) { return operand.lane(lane); });
    result.text += (lane == 0 ? result.type() + "(" : ", ") + substitute(pattern.text, lanes);
  }
  return result.text + ")";
}

} // namespace hlx
