// The definition of 8-bit operands.
#include "compiler/ir/interpreter/Semantics.h"

#include <bit>
#include <cmath>

namespace hlx::semantics {

Results evaluateQuantize(Operation *op, Operands operands) {
  const Elements &input = *operands[0];
  constexpr int64_t kRotation = QuantizeRowsOp::kRotation;
  int64_t rows = shapeOf(op->getResult(0))[0], depth = shapeOf(op->getResult(0))[1];
  bool takesColumns = isa<QuantizeColumnsOp>(op);
  Elements integers(input.size()), scales(rows);
  for (int64_t row = 0; row < rows; ++row) {
    llvm::MutableArrayRef<double> rotated(integers.data() + row * depth, depth);
    double peak = 0;
    for (int64_t to = 0; to < depth; ++to) {
      for (int64_t from = to / kRotation * kRotation; from < (to / kRotation + 1) * kRotation; ++from) {
        double sign = std::popcount(uint64_t(from & to) % kRotation) % 2 == 0 ? 1 : -1;
        rotated[to] += sign * input[takesColumns ? from * rows + row : row * depth + from] / std::sqrt(kRotation);
      }
      peak = applyBinary(BinaryKind::Max, peak, std::abs(rotated[to]), false);
    }
    scales[row] = operands.size() > 1 ? (*operands[1])[row] : peak / QuantizeRowsOp::kLargestInteger;
    for (double &element : rotated)
      element = peak == 0 ? 0 : std::nearbyint(element / scales[row]);
  }
  return {std::move(integers), std::move(scales)};
}

} // namespace hlx::semantics
