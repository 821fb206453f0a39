#pragma once

#include "compiler/backend/codegen/Emitter.h"

namespace hlx {

/// The reductions of a row kernel along less than a row, such as the norm of each head. They get no pass of their own.
/// Neighbouring threads hold the vectors of a head at the same time, and reduce it where a result is first needed.
class HeadReductions {
public:
  HeadReductions(const KernelContext &context, Emitter &emitter);

  /// The elements of a head.
  int64_t length() const { return headLength; }
  bool contains(ReduceOp op) const { return llvm::is_contained(reductions, op); }
  /// Prints all of them, for the head in which the thread holds the vector at `flat`.
  void reduceAll(const Index &flat) { bindResults(reductions, flat); }

private:
  void bindResults(ArrayRef<ReduceOp> ops, const Index &flat);
  Expression reduce(ReduceOp op, const Index &flat);

  Emitter &emitter;
  int64_t headLength;
  SmallVector<ReduceOp> reductions;
};

} // namespace hlx
