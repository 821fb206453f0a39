// Composites are computed straight from their formulas, so that they check their decompositions.
#include "compiler/ir/Windows.h"
#include "compiler/ir/interpreter/Semantics.h"

#include <cmath>
#include <numeric>

namespace hlx::semantics {
namespace {

/// Turns scores into probabilities. Returns their maximum and `log(sum(exp(score - maximum)))`.
std::pair<double, double> softmaxInPlace(llvm::MutableArrayRef<double> row) {
  double largest = -HUGE_VAL, sum = 0;
  for (double score : row)
    largest = applyBinary(BinaryKind::Max, largest, score, false);
  if (largest == -HUGE_VAL) {
    llvm::fill(row, 0.0);
    return {0, 0};
  }
  for (double &score : row) {
    score = std::exp(score - largest);
    sum += score;
  }
  for (double &score : row)
    score /= sum;
  return {largest, std::log(sum)};
}

Results softmax(SoftmaxOp op, Elements values) {
  size_t columns = shapeOf(op).back();
  for (size_t start = 0; start < values.size(); start += columns)
    softmaxInPlace({values.data() + start, columns});
  return {std::move(values)};
}

Results norm(NormOp op, Elements values) {
  size_t columns = shapeOf(op.getInput()).back();
  Elements scales(sizeOf(op.getScale()));
  for (auto [index, scale] : llvm::enumerate(scales)) {
    llvm::MutableArrayRef<double> row(values.data() + index * columns, columns);
    double mean = op.getKind() == NormKind::Layer ? std::accumulate(row.begin(), row.end(), 0.0) / double(columns) : 0;
    double squares = 0;
    for (double x : row)
      squares += (x - mean) * (x - mean);
    scale = 1 / std::sqrt(squares / double(columns) + op.getEpsilon());
    for (double &x : row)
      x = (x - mean) * scale;
  }
  return {std::move(values), std::move(scales)};
}

Results crossEntropy(CrossEntropyOp op, const Elements &logits, const Elements &labels) {
  int64_t classes = shapeOf(op.getLogits())[1];
  Elements losses, logSums;
  for (auto [index, label] : llvm::enumerate(labels)) {
    ArrayRef<double> row(logits.data() + index * classes, classes);
    logSums.push_back(logSumExp(row));
    losses.push_back(label >= 0 && label < double(classes) ? logSums.back() - row[size_t(label)] : 0);
  }
  return {std::move(losses), std::move(logSums)};
}

/// One query of one head.
struct QueryRow {
  int64_t example, head, index;
};

double dot(const Elements &a, int64_t rowA, const Elements &b, int64_t rowB, int64_t size) {
  return std::inner_product(a.data() + rowA * size, a.data() + (rowA + 1) * size, b.data() + rowB * size, 0.0);
}

void addScaled(Elements &to, int64_t toRow, double factor, const Elements &from, int64_t row, int64_t size) {
  for (int64_t i = 0; i < size; ++i)
    to[toRow * size + i] += factor * from[row * size + i];
}

/// The operands and options that attention and its gradient share.
class Attention {
public:
  Attention(AttentionOpInterface op, Operands operands)
      : query(*operands[0]), key(*operands[1]), value(*operands[2]), examples(shapeOf(op.getQuery())[0]),
        queries(shapeOf(op.getQuery())[1]), heads(shapeOf(op.getQuery())[2]), depth(shapeOf(op.getQuery())[3]),
        keys(shapeOf(op.getKey())[1]), groups(shapeOf(op.getKey())[2]), width(shapeOf(op.getValue())[3]),
        stream(op.getStream()), scale(op.getScale()), softcap(op.getSoftcap()), ahead(op.getAhead()),
        behind(op.getBehind()) {
    auto find = [&](Value operand) -> const Elements * {
      return operand ? operands[llvm::find(op->getOperands(), operand) - op->operand_begin()] : nullptr;
    };
    bias = find(op.getBias());
    firstKey = find(op.getFirstKey());
    randomKey = find(op.getRandomKey());
    positions = find(op.getPosition());
    rate = op.getDropoutRate() ? find(op.getDropoutRate())->front() : 0;
  }

  Results forward() const {
    Elements output(examples * queries * heads * width), logSum(examples * heads * queries * 2), weights(keys);
    forEachRow([&](QueryRow row) {
      for (int64_t j = 0; j < keys; ++j)
        weights[j] = isVisible(row, j) ? cappedScore(row, j) + biasAt(row, j) : -HUGE_VAL;
      std::tie(logSum[2 * scoreRow(row)], logSum[2 * scoreRow(row) + 1]) = softmaxInPlace(weights);
      for (int64_t j = 0; j < keys; ++j)
        if (isVisible(row, j))
          addScaled(output, queryRow(row), weights[j] * dropout(row, j), value, keyRow(row, j), width);
    });
    return {std::move(output), std::move(logSum)};
  }

  Results backward(const Elements &output, const Elements &logSum, const Elements &outputGrad) const {
    Elements queryGrad(query.size()), keyGrad(key.size()), valueGrad(value.size());
    forEachRow([&](QueryRow row) {
      double expected = dot(output, queryRow(row), outputGrad, queryRow(row), width);
      for (int64_t j = 0; j < keys; ++j) {
        if (!isVisible(row, j))
          continue;
        double score = cappedScore(row, j), kept = dropout(row, j);
        double probability =
            std::exp(score + biasAt(row, j) - logSum[2 * scoreRow(row)] - logSum[2 * scoreRow(row) + 1]);
        addScaled(valueGrad, keyRow(row, j), probability * kept, outputGrad, queryRow(row), width);
        double grad = probability * (kept * dot(outputGrad, queryRow(row), value, keyRow(row, j), width) - expected);
        grad *= scale * (softcap ? 1 - std::pow(score / *softcap, 2) : 1);
        addScaled(queryGrad, queryRow(row), grad, key, keyRow(row, j), depth);
        addScaled(keyGrad, keyRow(row, j), grad, query, queryRow(row), depth);
      }
    });
    return {std::move(queryGrad), std::move(keyGrad), std::move(valueGrad)};
  }

private:
  void forEachRow(llvm::function_ref<void(QueryRow)> visit) const {
    for (int64_t example = 0; example < examples; ++example)
      for (int64_t head = 0; head < heads; ++head)
        for (int64_t index = 0; index < queries; ++index)
          visit({example, head, index});
  }

  int64_t queryRow(QueryRow row) const { return (row.example * queries + row.index) * heads + row.head; }
  int64_t scoreRow(QueryRow row) const { return (row.example * heads + row.head) * queries + row.index; }
  int64_t keyRow(QueryRow row, int64_t j) const {
    return (row.example * keys + j) * groups + row.head / (heads / groups);
  }

  bool isVisible(QueryRow row, int64_t j) const {
    int64_t position = positions ? int64_t((*positions)[row.example % positions->size()]) : 0;
    int64_t distance = j - position - row.index;
    return (!firstKey || double(j) >= (*firstKey)[row.example * queries + row.index]) &&
           (!ahead || distance <= *ahead) && (!behind || -distance <= *behind);
  }

  double cappedScore(QueryRow row, int64_t j) const {
    double score = scale * dot(query, queryRow(row), key, keyRow(row, j), depth);
    return softcap ? *softcap * std::tanh(score / *softcap) : score;
  }

  double biasAt(QueryRow row, int64_t j) const { return bias ? (*bias)[scoreRow(row) * keys + j] : 0; }

  double dropout(QueryRow row, int64_t j) const {
    if (!randomKey)
      return 1;
    double drawn = uniform(*randomKey, stream, row.example, (row.head * queries + row.index) * keys + j);
    return drawn >= rate ? 1 / (1 - rate) : 0;
  }

  const Elements &query, &key, &value;
  const Elements *bias, *positions, *firstKey, *randomKey;
  int64_t examples, queries, heads, depth, keys, groups, width, stream;
  double scale, rate;
  std::optional<double> softcap;
  std::optional<int64_t> ahead, behind;
};

Results deltaRule(DeltaRuleOp op, Operands operands) {
  const Elements &query = *operands[0], &key = *operands[1], &value = *operands[2], &logDecay = *operands[3],
                 &rate = *operands[4];
  int64_t tokens = shapeOf(op)[2], depth = shapeOf(op.getKey())[3], width = shapeOf(op)[3];
  Elements result(value.size()), state;
  for (int64_t token = 0; token < std::ssize(rate); ++token) {
    if (token % tokens == 0)
      state.assign(width * depth, 0);
    // The state is kept transposed, so that each of its rows serves one element of the value.
    for (double &element : state)
      element *= std::exp(logDecay[token]);
    for (int64_t column = 0; column < width; ++column) {
      double correction = rate[token] * (value[token * width + column] - dot(key, token, state, column, depth));
      addScaled(state, column, correction, key, token, depth);
      result[token * width + column] = dot(query, token, state, column, depth);
    }
  }
  return {std::move(result)};
}

Results convolution(ConvolutionOp op, const Elements &input, const Elements &filters) {
  SmallVector<Sliding> axes = slidingsOf(op);
  int64_t channels = shapeOf(op.getInput()).back(), count = shapeOf(op).back();
  int64_t taps = product(shapeOf(op.getFilters()).drop_front().drop_back());
  // The row of the input under a tap of a row of the result, if there is one.
  auto rowUnder = [&](int64_t place, int64_t tap) -> std::optional<int64_t> {
    int64_t row = 0, pitch = 1;
    for (const Sliding &axis : llvm::reverse(axes)) {
      int64_t coordinate = place % axis.count + tap % axis.taps * axis.dilation - axis.before;
      if (coordinate < 0 || coordinate >= axis.size)
        return std::nullopt;
      row += coordinate * pitch;
      pitch *= axis.size;
      place /= axis.count;
      tap /= axis.taps;
    }
    return place * pitch + row;
  };
  Elements result(sizeOf(op));
  for (int64_t place = 0; place * count < std::ssize(result); ++place)
    for (int64_t tap = 0; tap < taps; ++tap)
      if (std::optional<int64_t> row = rowUnder(place, tap))
        for (int64_t filter = 0; filter < count; ++filter)
          result[place * count + filter] += dot(input, *row, filters, filter * taps + tap, channels);
  return {std::move(result)};
}

} // namespace

Results evaluateComposite(Operation *op, Operands operands) {
  if (auto typed = dyn_cast<SoftmaxOp>(op))
    return softmax(typed, *operands[0]);
  if (auto typed = dyn_cast<NormOp>(op))
    return norm(typed, *operands[0]);
  if (auto typed = dyn_cast<CrossEntropyOp>(op))
    return crossEntropy(typed, *operands[0], *operands[1]);
  if (auto typed = dyn_cast<DeltaRuleOp>(op))
    return deltaRule(typed, operands);
  if (auto typed = dyn_cast<ConvolutionOp>(op))
    return convolution(typed, *operands[0], *operands[1]);
  if (auto typed = dyn_cast<AttentionOp>(op))
    return Attention(typed, operands).forward();
  return Attention(cast<AttentionGradOp>(op), operands).backward(*operands[3], *operands[4], *operands[5]);
}

} // namespace hlx::semantics
