#include "compiler/training/autodiff/Adjoints.h"

namespace hlx {

void Adjoints::add(Value value, llvm::function_ref<Value()> contribution) {
  if (Value term = needs(value) ? contribution() : Value())
    pending[value].dense.push_back(term);
}

void Adjoints::addRows(Value value, ArrayRef<int64_t> table, Value indices, Value updates) {
  if (needs(value))
    pending[value].rows.push_back({Dims(table), indices, updates, b.location});
}

void Adjoints::forward(ReshapeOp reshape) {
  Contributions own = pending.lookup(reshape);
  pending.erase(reshape);
  Contributions &inherited = pending[reshape.getInput()];
  if (Value total = sum(own.dense))
    inherited.dense.push_back(b.reshape(total, shapeOf(reshape.getInput())));
  inherited.rows.append(own.rows);
}

/// pad(a) + pad(b) => concat(a, b), with zeros in any gap, for pads along one axis that do not overlap.
void Adjoints::joinPads(SmallVector<Value, 2> &terms) {
  SmallVector<PadOp> pads;
  SmallVector<Value, 2> others;
  for (Value term : terms) {
    auto pad = term.getDefiningOp<PadOp>();
    if (pad && pad.getStride() == 1 && (pads.empty() || pad.getAxis() == pads.front().getAxis()))
      pads.push_back(pad);
    else
      others.push_back(term);
  }
  if (pads.size() < 2)
    return;
  llvm::stable_sort(pads, [](PadOp left, PadOp right) { return left.getStart() < right.getStart(); });

  int64_t axis = pads.front().getAxis(), end = 0;
  SmallVector<Value> parts;
  auto fillUpTo = [&](int64_t position) {
    Dims gap(shapeOf(terms.front()));
    gap[axis] = position - end;
    if (position > end)
      parts.push_back(b.splat(elementOf(terms.front()), gap, 0));
  };
  for (PadOp pad : pads) {
    if (pad.getStart() < end) {
      others.push_back(pad);
      continue;
    }
    fillUpTo(pad.getStart());
    parts.push_back(pad.getInput());
    end = pad.getStart() + shapeOf(pad.getInput())[axis];
  }
  fillUpTo(shapeOf(terms.front())[axis]);
  others.push_back(b.concat(parts, axis));
  terms = others;
}

Value Adjoints::sum(SmallVector<Value, 2> terms) {
  joinPads(terms);
  Value total;
  for (Value term : terms)
    total = total ? b.add(total, term) : term;
  return total;
}

Value Adjoints::take(Value value) {
  Contributions contributions = pending.lookup(value);
  pending.erase(value);
  Value total = sum(contributions.dense);
  for (const Rows &rows : contributions.rows) {
    Builder at = b;
    at.location = rows.location;
    Value base = total ? at.reshape(total, rows.table) : at.splat(elementOf(value), rows.table, 0);
    total = at.reshape(at.scatter(ScatterKind::Add, base, rows.indices, rows.updates), shapeOf(value));
  }
  return total;
}

} // namespace hlx
