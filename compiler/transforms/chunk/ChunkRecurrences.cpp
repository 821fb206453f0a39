// Within a chunk of tokens the delta rule is a few matrix products, for all chunks at once. Only the state passes from
// chunk to chunk, so memory is linear in the sequence.
#include "compiler/transforms/chunk/ChunkRecurrences.h"

#include "compiler/ir/DeltaRule.h"

namespace hlx {
namespace {

constexpr int64_t kChunk = 64;

/// A `[size, size]` constant of ones and zeros.
Value patternOf(Builder &b, int64_t size, llvm::function_ref<bool(int64_t row, int64_t column)> isSet) {
  std::vector<double> values(size * size);
  for (int64_t index = 0; index < size * size; ++index)
    values[index] = isSet(index / size, index % size) ? 1 : 0;
  return b.constant(b.getF32Type(), {size, size}, values);
}

/// The inverse of `I + L`, where L is what `matrices` has below the diagonal. Each round doubles the diagonal blocks
/// that are inverted. The series `I - L + L L - ...` would take as many products, but its terms grow large and cancel.
Value invertUnitLower(Builder &b, Value matrices) {
  int64_t size = shapeOf(matrices).back();
  auto joining = [&](int64_t block) {
    return b.mul(matrices, patternOf(b, size, [&](int64_t row, int64_t column) {
                   return row / block == column / block + 1 && row / block % 2 == 1;
                 }));
  };
  Value inverse = b.sub(patternOf(b, size, std::equal_to<>()), joining(1));
  for (int64_t block = 2; block < size; block *= 2)
    inverse = b.sub(inverse, b.matmul(b.matmul(inverse, joining(block)), inverse));
  return inverse;
}

/// `[B, H, S, D] -> [chunks, B * H, chunk, D]`. The zeros that fill the last chunk leave the state as it is.
Value cutIntoChunks(Builder &b, Value rows, int64_t chunk) {
  ArrayRef<int64_t> shape = shapeOf(rows);
  auto padded = int64_t(llvm::alignTo(shape[2], chunk));
  Value whole = padded == shape[2] ? rows : b.pad(rows, 2, 0, padded);
  return b.swapAxes(b.reshape(whole, {shape[0] * shape[1], -1, chunk, shape[3]}), 0, 1);
}

Value deltaRuleInChunks(Builder &b, const DeltaInputs &inputs) {
  ArrayRef<int64_t> shape = shapeOf(inputs.value);
  int64_t chunk = std::min(kChunk, shape[2]);
  auto cut = [&](Value rows) { return cutIntoChunks(b, rows, chunk); };
  auto transposed = [&](Value matrices) { return b.swapAxes(matrices, 2, 3); };
  auto exp = [&](Value logarithm) { return b.unary(UnaryKind::Exp, logarithm); };
  Value query = cut(inputs.query), key = cut(inputs.key), value = cut(inputs.value), rate = cut(inputs.rate);

  // The logarithm of the decay from a chunk's start to each token, and the decay from token j to token i.
  Value isSeen = b.compare(Predicate::Le, b.iota({1, chunk}, 1), b.iota({chunk, 1}, 0));
  Value sinceStart = b.sum(b.select(isSeen, transposed(cut(inputs.logDecay)), 0.0), {3}, true);
  Value overChunk = b.slice(sinceStart, 2, chunk - 1, 1);
  Value between = b.select(isSeen, exp(b.select(isSeen, b.sub(sinceStart, transposed(sinceStart)), 0.0)), 0.0);

  // Each token's correction depends on the earlier ones of its chunk, which makes a triangular system. With the state M
  // at the chunk's start, its solution is `fromValues - fromState M`.
  Value ratedKey = b.mul(key, rate);
  Value solver = invertUnitLower(b, b.mul(b.matmul(ratedKey, transposed(key)), between));
  Value fromValues = b.matmul(solver, b.mul(value, rate));
  Value fromState = b.matmul(solver, b.mul(ratedKey, exp(sinceStart)));
  Value keyAtEnd = transposed(b.mul(key, exp(b.sub(overChunk, sinceStart)))), decay = exp(overChunk);

  // `states` has one for the start of each chunk but the first, where it is zero.
  SmallVector<Value> corrections{b.slice(fromValues, 0, 0, 1)}, states;
  int64_t chunks = shapeOf(query)[0];
  for (int64_t index = 1; index < chunks; ++index) {
    Value state = b.matmul(b.slice(keyAtEnd, 0, index - 1, 1), corrections.back());
    states.push_back(states.empty() ? state : b.add(state, b.mul(states.back(), b.slice(decay, 0, index - 1, 1))));
    corrections.push_back(
        b.sub(b.slice(fromValues, 0, index, 1), b.matmul(b.slice(fromState, 0, index, 1), states.back())));
  }

  Value output = b.matmul(b.mul(b.matmul(query, transposed(key)), between), b.concat(corrections, 0));
  if (chunks > 1) {
    Value recalled = b.matmul(b.slice(b.mul(query, exp(sinceStart)), 0, 1, chunks - 1), b.concat(states, 0));
    output = b.add(output, b.pad(recalled, 0, 1, chunks));
  }
  return b.slice(b.reshape(b.swapAxes(output, 0, 1), {shape[0], shape[1], -1, shape[3]}), 2, 0, shape[2]);
}

} // namespace

void chunkRecurrences(ModuleOp module) {
  module.walk([](DeltaRuleOp op) {
    Builder b = Builder::before(op);
    op.replaceAllUsesWith(deltaRuleInChunks(b, DeltaInputs::of(op)));
    op.erase();
  });
}

} // namespace hlx
