#pragma once

#include "dialects/hlx/Ops.h"

namespace hlx {

/// The shape that two shapes broadcast to by NumPy's rules, if they do.
std::optional<Dims> broadcastShapes(ArrayRef<int64_t> lhs, ArrayRef<int64_t> rhs);

Dims joinDims(std::initializer_list<ArrayRef<int64_t>> parts);

/// Looks through views and float casts for a splat constant.
std::optional<double> splatValue(Value value);

/// The optional parts of `hlx.attention`.
struct AttentionOptions {
  double scale = 1;
  std::optional<double> softcap;
  std::optional<int64_t> ahead, behind;
  /// Broadcast to [B, H, S, T] by the builder.
  Value bias;
  Value position;
  Value dropoutRate, randomKey;
  int64_t stream = 0;
  Value firstKey;

  static AttentionOptions of(AttentionOpInterface op) {
    return {op.getScale(),    op.getSoftcap(),     op.getAhead(),     op.getBehind(), op.getBias(),
            op.getPosition(), op.getDropoutRate(), op.getRandomKey(), op.getStream(), op.getFirstKey()};
  }
};

/// The results of `hlx.quantize_rows` or `hlx.quantize_columns`.
struct QuantizedRows {
  Value integers, scales;
};

/// Writes `hlx` ops as expressions: it infers result types, broadcasts as NumPy does, counts negative axes from the
/// end and skips views that change nothing. Callers check what comes from users first.
class Builder : public mlir::OpBuilder {
public:
  /// Appends to the entry.
  explicit Builder(EntryOp entry) : OpBuilder(atBlockEnd(entry.getBody())), location(entry.getLoc()) {}
  /// Inserts before `op`, at its location.
  static Builder before(Operation *op) { return {OpBuilder(op), op->getLoc()}; }
  /// Inserts after `op`, at its location.
  static Builder after(Operation *op) { return {OpBuilder(op->getBlock(), ++op->getIterator()), op->getLoc()}; }

  /// Given to each new op. A NameLoc names the node or layer in diagnostics and kernel tables.
  Location location;

  template <typename Op, typename... Arguments>
  Op make(Arguments &&...arguments) {
    return create<Op>(location, std::forward<Arguments>(arguments)...);
  }

  Value read(BufferOp buffer);
  void write(BufferOp buffer, Value value);

  Value splat(Type element, ArrayRef<int64_t> shape, double value);
  Value splatLike(Value like, double value) { return splat(elementOf(like), shapeOf(like), value); }
  Value constant(Type element, ArrayRef<int64_t> shape, ArrayRef<double> values);
  Value iota(ArrayRef<int64_t> shape, int64_t axis);
  Value random(Value key, ArrayRef<int64_t> shape, int64_t stream);

  Value unary(UnaryKind kind, Value input);
  Value binary(BinaryKind kind, Value lhs, Value rhs);
  Value binary(BinaryKind kind, Value lhs, double rhs) { return binary(kind, lhs, splatLike(lhs, rhs)); }
  Value binary(BinaryKind kind, double lhs, Value rhs) { return binary(kind, splatLike(rhs, lhs), rhs); }
  Value add(auto lhs, auto rhs) { return binary(BinaryKind::Add, lhs, rhs); }
  Value sub(auto lhs, auto rhs) { return binary(BinaryKind::Sub, lhs, rhs); }
  Value mul(auto lhs, auto rhs) { return binary(BinaryKind::Mul, lhs, rhs); }
  Value div(auto lhs, auto rhs) { return binary(BinaryKind::Div, lhs, rhs); }
  Value min(auto lhs, auto rhs) { return binary(BinaryKind::Min, lhs, rhs); }
  Value max(auto lhs, auto rhs) { return binary(BinaryKind::Max, lhs, rhs); }
  Value both(Value lhs, Value rhs) { return binary(BinaryKind::And, lhs, rhs); }
  Value either(Value lhs, Value rhs) { return binary(BinaryKind::Or, lhs, rhs); }
  Value compare(Predicate predicate, Value lhs, Value rhs);
  Value compare(Predicate predicate, Value lhs, double rhs) { return compare(predicate, lhs, splatLike(lhs, rhs)); }
  Value select(Value condition, Value onTrue, Value onFalse);
  Value select(Value condition, Value onTrue, double onFalse) {
    return select(condition, onTrue, splatLike(onTrue, onFalse));
  }
  Value select(Value condition, double onTrue, Value onFalse) {
    return select(condition, splatLike(onFalse, onTrue), onFalse);
  }
  Value convert(Value input, Type element);
  Value stopGradient(Value input) { return make<StopGradientOp>(input.getType(), input); }

  /// One size may be -1.
  Value reshape(Value input, ArrayRef<int64_t> shape);
  /// Adds an axis of size one, which is `axis` of the result.
  Value unsqueeze(Value input, int64_t axis);
  Value transpose(Value input, ArrayRef<int64_t> permutation);
  Value swapAxes(Value input, int64_t first, int64_t second);
  Value moveAxis(Value input, int64_t from, int64_t to);
  Value broadcast(Value input, ArrayRef<int64_t> shape);
  Value slice(Value input, int64_t axis, int64_t start, int64_t length, int64_t stride = 1);
  /// One element of a vector, as a scalar.
  Value element(Value vector, int64_t index) { return reshape(slice(vector, 0, index, 1), {}); }
  Value reverse(Value input, int64_t axis);
  /// Spreads the input over an axis of `length` zeros.
  Value pad(Value input, int64_t axis, int64_t start, int64_t length, int64_t stride = 1);
  Value concat(ValueRange inputs, int64_t axis);

  /// Any set of axes, as one `hlx.reduce`.
  Value reduce(ReduceKind kind, Value input, ArrayRef<int64_t> axes, bool keepAxes = false);
  Value sum(Value input, ArrayRef<int64_t> axes, bool keepAxes = false) {
    return reduce(ReduceKind::Sum, input, axes, keepAxes);
  }
  Value mean(Value input, ArrayRef<int64_t> axes, bool keepAxes = false);
  Value sumAll(Value input) { return sum(reshape(input, {sizeOf(input)}), {0}); }

  /// NumPy's matmul for operands of rank two or more.
  Value matmul(Value lhs, Value rhs);
  Value groupedMatmul(GroupAxis axis, Value lhs, Value rhs, Value bounds);
  /// `lhs x rhs` on operands that are rotated and rounded to 8 bits, with a result of the given element type.
  Value int8Matmul(const QuantizedRows &lhs, const QuantizedRows &transposedRhs, Type element, Value bounds = {});
  /// Zeros fill up the rows. With `byColumns`, the op reads the matrix that `rows` is the transpose of.
  QuantizedRows quantize(Value rows, bool byColumns);
  Value gather(Value table, Value indices);
  /// NumPy's take along axis 0: `[V, ...]` at indices of any shape.
  Value takeRows(Value table, Value indices);
  Value scatter(ScatterKind kind, Value base, Value indices, Value updates);
  /// Values and indices along the last axis, at any rank.
  std::pair<Value, Value> topK(Value input, int64_t k);

  Value softmax(Value input);
  NormOp norm(NormKind kind, Value input, double epsilon);
  CrossEntropyOp crossEntropy(Value logits, Value labels);
  AttentionOp attention(Value query, Value key, Value value, const AttentionOptions &options);
  AttentionGradOp attentionGrad(AttentionOp forward, Value outputGrad);

private:
  Builder(const OpBuilder &builder, Location where) : OpBuilder(builder), location(where) {}
};

} // namespace hlx
