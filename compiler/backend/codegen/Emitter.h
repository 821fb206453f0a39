#pragma once

#include "compiler/backend/codegen/Shader.h"

#include <functional>
#include <map>

namespace hlx {

/// A GLSL expression for one element, or for the four lanes of an index.
struct Expression {
  std::string text;
  Type element;
  bool isVector = false;

  /// `float`, `ivec4`, and so on. All floats are f32 in registers.
  std::string type() const;
  Expression asVector() const;
  Expression lane(int64_t lane) const;
};

/// The GLSL for an elementwise op on operands of one width.
std::string printElementwise(Operation *op, ArrayRef<Expression> operands);

/// Whether the lanes are neighbours that one instruction can move.
bool isAlignedVector(const Index &index);

/// The flat index in a view's input of the view's element `flat`.
Index indexThroughView(ViewOpInterface view, const Index &flat);

/// Prints the statements of one hook. It computes any value of a kernel's region at any flat index, with one
/// temporary for each op. An index with lanes gives vectors, and vector loads where the addresses allow.
class Emitter {
public:
  explicit Emitter(Shader &shader) : shader(shader) {}

  Expression value(Value value, const Index &flat);
  /// Prints only the loads that value() is sure to need, so that many are in flight before the first is used. No driver
  /// moves a load up across a branch, a barrier or a store.
  void loadAhead(Value value, const Index &flat);
  /// Those loads: operands of the kernel, decoded weights and attention's results, each with its index.
  static SmallVector<std::pair<Value, Index>> certainLoads(Value value, const Index &flat);
  /// Makes `value` known at one index, until the open block ends.
  void remember(Value value, const Index &flat, const Expression &expression) {
    known.back().emplace(std::pair(value.getAsOpaquePointer(), flat.text()), expression);
  }
  bool knows(Value value, const Index &flat) const;
  /// Makes `value` known at every index, as the result of a kernel's root is.
  void bind(Value value, std::function<Expression(const Index &)> source) { bound[value] = std::move(source); }
  void bind(Value value, const Expression &expression) {
    bind(value, [expression](const Index &) { return expression; });
  }

  Expression load(const Memory &memory, const Index &flat);
  void store(const Memory &memory, const Index &flat, const Expression &value);
  /// Computes these results of the kernel and then stores them, so that one may overwrite an operand of another.
  void storeResults(ArrayRef<unsigned> results, const Index &flat, const std::string &condition = "");
  /// The same for the vector at `flat` and the next, which are stored together as a pack of 16-bit elements.
  void storePacks(ArrayRef<unsigned> results, const Index &flat);

  /// The key of one example's random numbers.
  std::string randomKey(Value key, int64_t stream, const Index &example);

  void line(const std::string &text);
  /// An empty condition always holds.
  void lineIf(const std::string &condition, const std::string &statement) {
    line(condition.empty() ? statement : "if (" + condition + ") " + statement);
  }
  /// `header { body }`. What the body computes is forgotten afterwards.
  void block(const std::string &header, llvm::function_ref<void()> body);
  Expression temporary(const std::string &text, Type element, bool isVector);
  Index variable(const std::string &text, int64_t count);
  std::string newName() { return joined("v", names++); }

  /// Adds what was printed to the shader as a function, and starts afresh.
  void finishHook(const std::string &signature);
  void returnFromHook(const std::string &signature, const std::string &result) {
    line("return " + result + ";");
    finishHook(signature);
  }

  /// Loads so far whose lanes were not neighbours.
  int64_t scatteredLoads = 0;

private:
  Expression compute(Value value, const Index &flat);
  Expression byLanes(Value value, const Index &flat);
  Expression elementwise(Operation *op, const Index &flat);
  Expression uniformSelect(SelectOp op, const Index &flat);
  Expression dequantize(DequantizeOp op, const Index &flat);
  Expression random(RandomOp op, const Index &flat);
  Expression concat(ConcatOp op, const Index &flat);
  Expression pad(PadOp op, const Index &flat);
  Expression gather(GatherOp op, const Index &flat);

  /// Declares a variable for `value` at `flat` that starts as zero, for branches to assign.
  Expression mutableZero(Value value, const Index &flat);
  void assign(const Expression &target, const Expression &source);
  /// `coordinate - start`, given that it is in [0, count).
  Index offsetWithin(const Index &coordinate, int64_t start, int64_t count);

  Shader &shader;
  std::string text;
  int64_t depth = 1, names = 0;
  DenseMap<Value, std::function<Expression(const Index &)>> bound;
  /// One map for each open block.
  std::vector<std::map<std::pair<void *, std::string>, Expression>> known{1};
};

} // namespace hlx
