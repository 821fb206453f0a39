// MatMul, Gemm and Einsum.
#include "compiler/frontend/onnx/Operators.h"

#include "llvm/ADT/StringExtras.h"

namespace hlx::importer {
namespace {

/// NumPy's matmul for ranks of two or more.
Value multiply(Call &call, Value lhs, Value rhs) {
  ArrayRef<int64_t> left = shapeOf(lhs), right = shapeOf(rhs);
  std::optional<Dims> batch = broadcastShapes(left.drop_back(2), right.drop_back(2));
  if (!batch || left.back() != right[right.size() - 2])
    refuse(describe(lhs), " and ", describe(rhs), " cannot be multiplied");
  Dims shape = joinDims({*batch, left[left.size() - 2], right.back()});
  checkShape(shape, "the product");
  if (sizeOf(lhs) == 0 || sizeOf(rhs) == 0)
    return call.splat(elementOf(lhs), shape, 0);
  // Matrix units round their operands, which would spoil integers and an outer product such as rotary angles.
  if (isInt(lhs) || left.back() == 1)
    return call.sum(call.mul(call.unsqueeze(lhs, -1), call.unsqueeze(rhs, -3)), {-2});
  return call.matmul(lhs, rhs);
}

Value matMul(Call &call) {
  Value lhs = call.numbers(0), rhs = call.inputLike(1, lhs);
  require(rankOf(lhs) > 0 && rankOf(rhs) > 0, "a scalar cannot be multiplied as a matrix");
  Value result =
      multiply(call, rankOf(lhs) == 1 ? call.unsqueeze(lhs, 0) : lhs, rankOf(rhs) == 1 ? call.unsqueeze(rhs, 1) : rhs);
  Dims shape(shapeOf(result));
  if (rankOf(lhs) == 1)
    shape.erase(shape.end() - 2);
  if (rankOf(rhs) == 1)
    shape.pop_back();
  return call.reshape(result, shape);
}

Value gemm(Call &call) {
  Value lhs = call.numbers(0), rhs = call.inputLike(1, lhs);
  if (rankOf(lhs) != 2 || rankOf(rhs) != 2)
    refuse("it takes two matrices, but gets ", describe(lhs), " and ", describe(rhs));
  auto oriented = [&](Value matrix, const char *flag) {
    return call.flag(flag) ? call.swapAxes(matrix, 0, 1) : matrix;
  };
  auto scaled = [&](Value value, const char *name) {
    double factor = call.real(name, 1);
    return factor == 1 ? value : call.convert(call.mul(call.toFloats(value), factor), elementOf(value));
  };
  Value result = scaled(multiply(call, oriented(lhs, "transA"), oriented(rhs, "transB")), "alpha");
  if (!call.has(2) || call.real("beta", 1) == 0)
    return result;
  Call::requireBroadcastsTo(call.inputLike(2, lhs), shapeOf(result), "the bias");
  return call.add(result, scaled(call.input(2), "beta"));
}

/// A tensor with a letter for each axis. The axes of an ellipsis get the characters from 1 on, counted from the right.
struct Term {
  Value value;
  std::string labels;

  bool has(char label) const { return llvm::is_contained(labels, label); }
  int64_t size(char label) const { return shapeOf(value)[labels.find(label)]; }
};

std::string expandEllipsis(StringRef text, int64_t count) {
  auto [before, after] = text.split("...");
  require(llvm::all_of(before, llvm::isAlpha) && llvm::all_of(after, llvm::isAlpha), "the equation has the bad term ",
          inQuotes(text));
  std::string labels = before.str();
  for (int64_t axis = text.contains("...") ? count : 0; axis > 0; --axis)
    labels += char(axis);
  return labels + after.str();
}

Value arrange(Call &call, const Term &term, StringRef order) {
  return call.transpose(term.value, Dims(llvm::map_range(order, [&](char label) { return term.labels.find(label); })));
}

/// Takes the diagonal of repeated labels, and sums over those that are not `needed`.
Term condense(Call &call, Term term, StringRef needed) {
  for (int64_t axis = std::ssize(term.labels) - 1; axis >= 0; --axis) {
    ArrayRef<int64_t> shape = shapeOf(term.value);
    if (auto first = int64_t(term.labels.find(term.labels[axis])); first != axis) {
      require(shape[first] == shape[axis], "a repeated label has two sizes");
      Value onDiagonal = call.compare(Predicate::Eq, call.iota(shape, first), call.iota(shape, axis));
      term.value = call.select(onDiagonal, term.value, 0.0);
    } else if (needed.contains(term.labels[axis])) {
      continue;
    }
    term.value = call.sum(term.value, {axis});
    term.labels.erase(axis, 1);
  }
  return term;
}

/// One batched matrix product. Each label is in both terms, or is `needed`.
Term contract(Call &call, const Term &lhs, const Term &rhs, StringRef needed) {
  std::string batch, rows, depth, columns;
  for (char label : lhs.labels)
    (!rhs.has(label) ? rows : needed.contains(label) ? batch : depth) += label;
  llvm::copy_if(rhs.labels, std::back_inserter(columns), [&](char label) { return !lhs.has(label); });
  auto sizes = [](const Term &term, StringRef labels) {
    return Dims(llvm::map_range(labels, [&](char label) { return term.size(label); }));
  };
  std::optional<Dims> summed = broadcastShapes(sizes(lhs, depth), sizes(rhs, depth));
  require(summed.has_value(), "a label has two sizes");
  Dims left = sizes(lhs, batch), right = sizes(rhs, batch), height = sizes(lhs, rows), width = sizes(rhs, columns);
  Value a = call.broadcast(arrange(call, lhs, batch + rows + depth), joinDims({left, height, *summed}));
  Value b = call.broadcast(arrange(call, rhs, batch + depth + columns), joinDims({right, *summed, width}));
  Value result = multiply(call, call.reshape(a, joinDims({left, product(height), product(*summed)})),
                          call.reshape(b, joinDims({right, product(*summed), product(width)})));
  return {call.reshape(result, joinDims({shapeOf(result).drop_back(2), height, width})), batch + rows + columns};
}

Value einsum(Call &call) {
  std::string equation = call.required<std::string>("equation");
  llvm::erase(equation, ' ');
  auto [inputText, outputText] = StringRef(equation).split("->");
  std::vector<Term> terms;
  std::string all;
  int64_t ellipsis = 0;
  for (StringRef text : llvm::split(inputText, ',')) {
    Value value = call.inputLike(terms.size(), call.numbers(0));
    int64_t count = rankOf(value) - llvm::count_if(text, llvm::isAlpha);
    terms.push_back({value, expandEllipsis(text, count)});
    if (std::ssize(terms.back().labels) != rankOf(value) || sizeOf(value) == 0)
      refuse("the term ", inQuotes(text), " does not suit ", describe(value));
    ellipsis = std::max(ellipsis, count);
    all += terms.back().labels;
  }
  require(!terms.empty() && terms.size() == call.inputCount(), "the equation needs one term for each input");

  std::string output = expandEllipsis(StringRef(equation).contains("->") ? outputText : "...", ellipsis);
  if (!StringRef(equation).contains("->"))
    for (char label = 'A'; label <= 'z'; ++label)
      if (llvm::count(all, label) == 1)
        output += label;
  for (char label : output)
    require(llvm::is_contained(all, label) && llvm::count(output, label) == 1, "the equation's output is not valid");

  auto neededFrom = [&](size_t first) {
    std::string labels = output;
    for (const Term &term : ArrayRef(terms).drop_front(first))
      labels += term.labels;
    return labels;
  };
  Term result = condense(call, terms[0], neededFrom(1));
  for (size_t next = 1; next < terms.size(); ++next) {
    std::string needed = neededFrom(next + 1);
    result = contract(call, result, condense(call, terms[next], needed + result.labels), needed);
    checkShape(shapeOf(result.value), "a partial product");
  }
  return arrange(call, result, output);
}

const Operator kProductOperators[] = {
    {"MatMul", matMul},
    {"Gemm", gemm, "alpha beta transA transB"},
    {"Einsum", einsum, "equation"},
};

} // namespace

ArrayRef<Operator> productOperators() { return kProductOperators; }

} // namespace hlx::importer
