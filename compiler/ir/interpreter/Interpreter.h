// The executable definition of the dialect: plain loops in float64, against which everything else is tested.
#pragma once

#include "dialects/hlx/Ops.h"

#include <map>
#include <memory>
#include <vector>

namespace hlx {

/// A tensor's elements in row-major order; its type gives the shape. Booleans are zero or one, integers wrap at 32
/// bits, and floats of every width are kept in float64.
using Elements = std::vector<double>;

/// The results of any op but a read or a write.
SmallVector<Elements, 1> evaluate(Operation *op, ArrayRef<const Elements *> operands);

/// Runs the entries of a module. Buffers are named by their symbols and start as zeros.
class Interpreter {
public:
  explicit Interpreter(ModuleOp module) : symbols(module) {}

  void set(StringRef buffer, ArrayRef<double> values);
  Elements get(StringRef buffer);
  void run(StringRef entry);

private:
  llvm::MutableArrayRef<double> storageOf(StringRef symbol);

  mlir::SymbolTable symbols;
  std::map<std::string, Elements> storage;
};

/// Computes values that depend on no read, and remembers them. Unlike the interpreter it rounds each op's floats to
/// f32, as a device would. It must not outlive the ops that it has seen.
class ConstantEvaluator {
public:
  /// Gives up on what needs a tensor of more than `maxElements`.
  explicit ConstantEvaluator(int64_t maxElements = 1 << 24) : maxElements(maxElements) {}

  /// Null if the value depends on a read or is too large. The pointer lasts as long as the evaluator.
  const Elements *evaluate(Value value);
  /// Whether the value depends on no read. Computes nothing.
  bool isConstant(Value value);

private:
  int64_t maxElements;
  DenseMap<Operation *, bool> constant;
  /// Null for what is too large.
  DenseMap<Value, std::unique_ptr<Elements>> known;
};

} // namespace hlx
