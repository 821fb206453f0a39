#include "compiler/driver/SelfTestModel.h"

#include "compiler/ir/ModuleEditor.h"
#include "compiler/ir/interpreter/Interpreter.h"
#include "runtime/plan/SelfTestProtocol.h"
#include "runtime/plan/StepProtocol.h"

namespace hlx {
namespace {

class Checks : public Builder {
public:
  explicit Checks(ModuleEditor &editor)
      : Builder(editor.addEntry(step::kForwardEntry)), editor(editor),
        key(read(
            editor.addBuffer(Role::Input, "key", RankedTensorType::get({step::RandomKeySlotCount}, getI32Type())))) {}

  void addAll(bool withInt8Products) {
    check(selftest::kFill, convert(iota({256}, 0), getF32Type()));
    addProducts();
    if (withInt8Products)
      addInt8Products();
    addAttention();
    check("softmax", softmax(mul(operand({8, 1000}), 8.0)));
    check("column_sum", sum(operand({500, 40}), {0}));
  }

private:
  /// Random numbers less their mean. The reduction makes them a tensor in memory, as a real operand is.
  Value operand(ArrayRef<int64_t> shape) {
    Value numbers = random(key, shape, editor.newRandomStream());
    return sub(numbers, mean(numbers, {-1}, true));
  }

  Value matrix(int64_t rows, int64_t columns, bool isTransposed) {
    return isTransposed ? swapAxes(operand({columns, rows}), 0, 1) : operand({rows, columns});
  }

  void check(StringRef name, Value result) { write(editor.addBuffer(Role::Output, name, typeOf(result)), result); }

  /// Each order of the operands loads matrices another way, and the sizes straddle tiles.
  void addProducts() {
    check("matmul", matmul(matrix(72, 104, false), matrix(104, 88, false)));
    check("matmul_transposed_rhs", matmul(matrix(72, 104, false), matrix(104, 88, true)));
    check("matmul_transposed_lhs", matmul(matrix(72, 104, true), matrix(104, 88, false)));
    Value wide = matmul(matrix(72, 104, false), matrix(104, 88, true));
    check("matmul_plus_thin", add(wide, matmul(matrix(72, 16, false), matrix(16, 88, true))));
    check("matvec", matmul(matrix(1, 256, false), matrix(256, 200, true)));
    // Only a large result gets the largest tile. A weighted sum of each row keeps the answer small.
    Value large = matmul(matrix(1280, 64, false), matrix(64, 1024, true));
    check("matmul_large_tile", sum(mul(large, operand({1, 1024})), {1}));
    // With this many rows, `coopmat2` stores the right operand in fragments.
    Value tall = matmul(matrix(2176, 192, false), matrix(192, 1024, true));
    check("matmul_many_rows", sum(mul(tall, operand({1, 1024})), {1}));
  }

  Value int8Product(int64_t m, int64_t n, int64_t k, bool readsColumns) {
    QuantizedRows lhs = quantize(matrix(m, k, false), false);
    return int8Matmul(lhs, quantize(matrix(n, k, readsColumns), readsColumns), getF32Type());
  }

  void addInt8Products() {
    check("int8_matmul", int8Product(72, 88, 208, true));
    check("int8_matmul_large_tile", sum(mul(int8Product(1280, 1024, 128, false), operand({1, 1024})), {1}));
  }

  void addAttention() {
    constexpr int64_t kTokens = 96, kHeadSize = 64;
    Value query = operand({1, kTokens, 2, kHeadSize}), keys = operand({1, kTokens, 1, kHeadSize});
    AttentionOp forward = attention(query, keys, operand(shapeOf(keys)), {.scale = 1, .ahead = 0});
    AttentionGradOp backward = attentionGrad(forward, operand(shapeOf(query)));
    check("attention", forward.getResult());
    check("attention_query_grad", backward.getQueryGrad());
    check("attention_key_grad", backward.getKeyGrad());
    check("attention_value_grad", backward.getValueGrad());
  }

  ModuleEditor &editor;
  /// It stays zero.
  Value key;
};

} // namespace

Model buildSelfTestModel(MLIRContext &context, bool withInt8Products) {
  context.loadDialect<HlxDialect>();
  Model model{.name = "self-test", .module = ModuleOp::create(mlir::UnknownLoc::get(&context))};
  ModuleEditor editor(*model.module);
  Checks(editor).addAll(withInt8Products);

  Interpreter interpreter(*model.module);
  interpreter.run(step::kForwardEntry);
  for (BufferOp output : llvm::to_vector(model.module->getOps<BufferOp>())) {
    if (output.getRole() != Role::Output)
      continue;
    std::string name = selftest::kAnswerPrefix + output.getSymName().str();
    Elements answer = interpreter.get(output.getSymName());
    editor.addBuffer(Role::Frozen, name, output.getTensorType());
    model.weights[name] = HostTensor::fromFloats(output.getTensorType().getShape().vec(),
                                                 std::vector<float>(answer.begin(), answer.end()));
  }
  return model;
}

} // namespace hlx
