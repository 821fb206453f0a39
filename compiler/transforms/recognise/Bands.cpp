// attention(bias = band + rest) => attention(bias = rest, ahead, behind), so that the kernel skips masked blocks.
//
// A finite mask such as -3.4e38 differs from a band in one case: a row in which it covers every key attends to all of
// them, later ones too. Where padding could make such a row, the whole bias stays, and `position` lifts the band at
// run time for a batch that has one.
#include "compiler/ir/interpreter/Interpreter.h"
#include "compiler/transforms/recognise/Match.h"
#include "compiler/transforms/recognise/Patterns.h"
#include "compiler/transforms/recognise/StridedView.h"

namespace hlx::patterns {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// One summand of a bias, `[B, H, S, T]` without its repeats: floats, or booleans that choose between zero and `fill`.
struct Term {
  Value value;
  bool opensIf = true;
  double fill = 0;

  Value asBias(Builder &b) const {
    if (!isBool(value))
      return value;
    Value zero = b.splat(b.getF32Type(), {}, 0);
    return opensIf ? b.select(value, zero, fill) : b.select(value, fill, zero);
  }
};

/// An operand of the op at the start of a view, seen through that view.
Value operandThrough(Builder &b, StridedView view, Value operand, ArrayRef<int64_t> shape) {
  view.base = operand;
  return withoutRepeats(b, view.build(b, shape));
}

/// Splits a bias into terms. Their sum is the bias if its masks are -inf, and else masks the same scores.
class Splitter {
public:
  explicit Splitter(Builder &b) : b(b) {}

  void addBias(Value bias, double factor = 1) {
    if (splatValue(bias) == 0.0)
      return;
    StridedView view = StridedView::of(bias, /*takesFactors=*/true);
    auto seen = [&](Value operand) { return operandThrough(b, view, operand, shapeOf(bias)); };
    double inner = factor * view.factor;
    if (inner > 0 && canSplit()) {
      if (BinaryOp sum = binaryOf(view.base, BinaryKind::Add)) {
        addBias(seen(sum.getLhs()), inner);
        return addBias(seen(sum.getRhs()), inner);
      }
      for (bool opensIf : {false, true}) {
        auto select = view.base.getDefiningOp<SelectOp>();
        if (double fill = select ? splatValue(branchOf(select, !opensIf)).value_or(0) : 0; fill <= kMaskedScore) {
          addCondition({seen(select.getCondition()), opensIf, fill * inner});
          return addBias(seen(branchOf(select, opensIf)), inner);
        }
      }
    }
    terms.push_back({factor == 1 ? bias : b.mul(bias, factor)});
  }

  SmallVector<Term> terms;

private:
  bool canSplit() { return --splitsLeft >= 0; }

  void addCondition(Term term) {
    StridedView view = StridedView::of(term.value);
    bool negates = bool(argumentOf(view.base, UnaryKind::Not));
    if ((!negates && !binaryOf(view.base, term.opensIf ? BinaryKind::And : BinaryKind::Or)) || !canSplit())
      return terms.push_back(term);
    for (Value operand : view.base.getDefiningOp()->getOperands())
      addCondition({operandThrough(b, view, operand, shapeOf(term.value)), term.opensIf != negates, term.fill});
  }

  Builder &b;
  int splitsLeft = 64;
};

/// The keys that a term leaves open, if it is known at compile time.
struct Band {
  int64_t ahead, behind;
  /// The largest value outside the band.
  double fill = -kInfinity;
  /// Whether the term is zero all over the band, and so says nothing more.
  bool isExact = true;
};

/// Reads a known term one row at a time. A comparison is read from its operands, which are mostly a row and a column,
/// so a long sequence needs no square in memory.
class RowReader {
public:
  RowReader(Builder &b, const Term &term, int64_t keys) : term(term), values(keys) {
    StridedView view = StridedView::of(term.value);
    comparison = view.base.getDefiningOp<CompareOp>();
    if (!comparison)
      sources = {term.value};
    else
      sources = {operandThrough(b, view, comparison.getLhs(), shapeOf(term.value)),
                 operandThrough(b, view, comparison.getRhs(), shapeOf(term.value))};
  }

  bool isKnown() {
    return llvm::all_of(sources, [&](Value source) { return constants.evaluate(source); });
  }

  const Elements &row(std::array<int64_t, 3> index) {
    SmallVector<Elements, 2> rows;
    for (Value source : sources) {
      ArrayRef<int64_t> shape = shapeOf(source);
      int64_t row = (index[0] % shape[0] * shape[1] + index[1] % shape[1]) * shape[2] + index[2] % shape[2];
      const double *first = constants.evaluate(source)->data() + row * shape[3];
      rows.push_back(shape[3] == 1 ? Elements(values.size(), *first) : Elements(first, first + shape[3]));
    }
    values = comparison ? evaluate(comparison, {&rows[0], &rows[1]})[0] : rows[0];
    if (isBool(term.value))
      for (double &value : values)
        value = (value != 0) == term.opensIf ? 0 : term.fill;
    return values;
  }

private:
  const Term &term;
  CompareOp comparison;
  SmallVector<Value, 2> sources;
  ConstantEvaluator constants;
  Elements values;
};

std::optional<Band> findBand(Builder &b, const Term &term, int64_t queries, int64_t keys) {
  constexpr int64_t kMaxInspected = int64_t(1) << 30;
  ArrayRef<int64_t> shape = shapeOf(term.value);
  RowReader reader(b, term, keys);
  if (shape[0] * shape[1] * queries * keys > kMaxInspected || !reader.isKnown())
    return std::nullopt;
  Band band{-queries, -keys};
  int64_t zeros = 0;
  for (int64_t plane = 0; plane < shape[0] * shape[1]; ++plane)
    for (int64_t query = 0; query < queries; ++query) {
      const Elements &row = reader.row({plane / shape[1], plane % shape[1], query});
      for (int64_t key = 0; key < keys; ++key) {
        zeros += row[key] == 0;
        if (row[key] <= kMaskedScore) {
          band.fill = std::max(band.fill, row[key]);
        } else {
          band.ahead = std::max(band.ahead, key - query);
          band.behind = std::max(band.behind, query - key);
        }
      }
    }
  int64_t area = 0;
  for (int64_t query = 0; query < queries; ++query)
    area += std::max<int64_t>(std::min(query + band.ahead + 1, keys) - std::max<int64_t>(query - band.behind, 0), 0);
  band.isExact = zeros == area * shape[0] * shape[1];
  return band;
}

/// Zero, or enough to lift the band if some row has no open key.
Value liftForClosedRows(Builder &b, Value bias, const Band &band, int64_t keys) {
  Value worstRow = b.reduce(ReduceKind::Min, b.reshape(b.reduce(ReduceKind::Max, bias, {3}), {-1}), {0});
  return b.select(b.compare(Predicate::Gt, worstRow, band.fill / 2), b.splat(b.getI32Type(), {}, 0),
                  double(keys - band.ahead));
}

/// Sets `bias`, `position`, `ahead` and `behind`.
AttentionOptions splitMask(Builder &b, Value fullBias) {
  int64_t queries = shapeOf(fullBias)[2], keys = shapeOf(fullBias)[3];
  Value bias = withoutRepeats(b, fullBias), rest;
  Splitter splitter(b);
  splitter.addBias(bias);

  Band band{keys - 1, queries - 1};
  for (const Term &term : splitter.terms) {
    std::optional<Band> found = findBand(b, term, queries, keys);
    if (found && (found->ahead < keys - 1 || found->behind < queries - 1))
      band = {std::min(band.ahead, found->ahead), std::min(band.behind, found->behind),
              std::max(band.fill, found->fill)};
    if (isBool(term.value))
      band.fill = std::max(band.fill, term.fill);
    if (!found || !found->isExact)
      rest = rest ? b.add(rest, term.asBias(b)) : term.asBias(b);
  }
  if (band.ahead < 0 || band.behind < 0)
    return {.bias = fullBias};

  AttentionOptions options;
  bool isAlwaysOpen = !rest && queries <= keys + band.behind, isBandSafe = isAlwaysOpen || std::isinf(band.fill);
  options.bias = isBandSafe ? rest : bias;
  if (band.ahead < keys - 1)
    options.ahead = band.ahead;
  if (band.behind < queries - 1 && isBandSafe)
    options.behind = band.behind;
  if (options.ahead && !isBandSafe)
    options.position = liftForClosedRows(b, bias, band, keys);
  return options;
}

} // namespace

void extractBands(EntryOp entry) {
  // The layers share their masks.
  DenseMap<Value, AttentionOptions> masks;
  for (AttentionOp attention : llvm::to_vector(entry.getOps<AttentionOp>())) {
    auto options = AttentionOptions::of(attention);
    if (!options.bias || options.position || options.ahead || options.behind)
      continue;
    Builder b = Builder::before(attention);
    if (!masks.contains(options.bias))
      masks[options.bias] = splitMask(b, options.bias);
    const AttentionOptions &mask = masks[options.bias];
    std::tie(options.bias, options.position, options.ahead, options.behind) =
        std::tie(mask.bias, mask.position, mask.ahead, mask.behind);
    attention->replaceAllUsesWith(b.attention(attention.getQuery(), attention.getKey(), attention.getValue(), options));
    attention.erase();
  }
}

} // namespace hlx::patterns
