#include "compiler/frontend/onnx/RangeChecks.h"

#include "runtime/plan/CheckProtocol.h"

namespace hlx::importer {
namespace {

/// The values on which a write depends.
DenseSet<Value> findLive(EntryOp entry) {
  DenseSet<Value> live;
  for (Operation &op : llvm::reverse(*entry.getBody()))
    if (isa<WriteOp>(op) || llvm::any_of(op.getResults(), [&](Value result) { return live.contains(result); }))
      live.insert(op.operand_begin(), op.operand_end());
  return live;
}

/// A scalar that is one if an element is outside the range, and else zero.
Value anyOutside(Builder &b, Value value, Interval range) {
  Value isInside = b.both(b.compare(Predicate::Ge, value, range.low), b.compare(Predicate::Le, value, range.high));
  Value flags = b.convert(b.unary(UnaryKind::Not, isInside), b.getI32Type());
  return b.reduce(ReduceKind::Max, b.reshape(flags, {sizeOf(flags)}), {0});
}

} // namespace

void RangeChecks::add(const Node &node, Value value, Interval range, const std::string &problem) {
  if (sizeOf(value) > 0)
    checks.push_back(
        {value, guard, range, joined("node ", inQuotes(node.name), " (", printable(node.op), "): ", problem), {}});
}

void RangeChecks::finishNode(ArrayRef<Value> results) {
  for (; finished < checks.size(); ++finished)
    checks[finished].results.assign(results.begin(), results.end());
}

void RangeChecks::emit(ModuleEditor &editor, EntryOp entry, ConstantEvaluator &constants) const {
  ValueRanges ranges(editor, entry);
  DenseSet<Value> live = findLive(entry);
  Builder b(entry);
  b.location = mlir::NameLoc::get(b.getStringAttr("range_check"));
  // The iterations of a loop share their messages.
  std::map<std::string, Value> flags;
  for (const Check &check : checks) {
    if (check.range.contains(ranges.of(check.value)))
      continue;
    if (const Elements *known = check.guard ? nullptr : constants.evaluate(check.value)) {
      require(llvm::all_of(*known, [&](double value) { return check.range.contains({value, value}); }), check.message);
    } else if (llvm::any_of(check.results, [&](Value result) { return live.contains(result); })) {
      Value fails = anyOutside(b, check.value, check.range), &flag = flags[check.message];
      fails = check.guard ? b.select(check.guard, fails, 0.0) : fails;
      flag = flag ? b.max(flag, fails) : fails;
    }
  }
  for (const auto &[message, flag] : flags)
    b.write(editor.addBuffer(Role::State, kCheckPrefix + message, typeOf(flag)), flag);
}

} // namespace hlx::importer
