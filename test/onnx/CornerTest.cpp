// Gradients where finite differences say nothing: at ties, kinks and poles, and where PyTorch stops or scales them. The
// expected values are PyTorch's. test/peers/onnx_corners.py checks real exports.
#include "compiler/frontend/onnx/Export.h"
#include "compiler/frontend/onnx/Import.h"
#include "compiler/ir/ModuleEditor.h"
#include "compiler/ir/interpreter/Interpreter.h"
#include "compiler/training/autodiff/Differentiate.h"
#include "compiler/transforms/recognise/Recognise.h"
#include "compiler/transforms/simplify/Simplify.h"
#include "test/onnx/DynamoModel.h"

namespace hlx::test {
namespace {

using Gradients = std::map<std::string, Elements>;

class Corners : public ::testing::Test {
protected:
  /// The gradients of the sum of the first output, by parameter.
  Gradients gradientsOf(const std::string &path) {
    FailureOr<Model> model = importOnnx(path, {}, context);
    if (failed(model))
      return {};
    ModuleOp module = *model->module;
    simplify(module);
    EXPECT_TRUE(succeeded(recognise(module)));
    ModuleEditor editor(module);
    EntryOp entry = editor.entry("forward");
    Builder b(entry);
    Value sum = b.sumAll((*entry.getOps<WriteOp>().begin()).getValue());
    auto reads = llvm::to_vector(entry.getOps<ReadOp>());
    for (ReadOp read : reads) {
      Value gradient = differentiate(b, sum, b.splatLike(sum, 1), read.getResult())->front();
      b.write(editor.addBuffer(Role::Output, "d" + read.getBuffer().str(), typeOf(read)),
              gradient ? gradient : b.splatLike(read, 0));
    }
    Interpreter interpreter(module);
    for (const auto &[name, tensor] : model->weights) {
      std::vector<float> values = tensor.toFloats();
      interpreter.set(name, Elements(values.begin(), values.end()));
    }
    interpreter.run("forward");
    Gradients gradients;
    for (const auto &[name, tensor] : model->weights)
      for (double value : interpreter.get("d" + name))
        gradients[name].push_back(std::round(value * 1e4) / 1e4);
    return gradients;
  }

  /// `tensors` begins with the parameter `w`.
  Elements gradientOf(const std::string &tensors, const std::string &nodes) {
    return gradientsOf(DynamoModel(joined("() => (y) <", tensors, "> {", nodes, "}"), {"w"}).path)["w"];
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  std::vector<std::string> messages;
  mlir::ScopedDiagnosticHandler handler{&context,
                                        [this](mlir::Diagnostic &message) { messages.push_back(message.str()); }};
};

TEST_F(Corners, RootsOfZeroRows) {
  const char *rows = "float[2, 2] w = {0, 0, 3, 4}, int64[1] last = {1}, float p = {4}, float root = {0.25}";
  EXPECT_EQ(gradientOf(rows, "s = ReduceSumSquare(w, last) y = Sqrt(s)"), (Elements{0, 0, 0.6, 0.8}));
  EXPECT_EQ(gradientOf(rows, "y = ReduceL2(w, last)"), (Elements{0, 0, 0.6, 0.8}));
  EXPECT_EQ(gradientOf(rows, "a = Pow(w, p) s = ReduceSum(a, last) y = Pow(s, root)"),
            (Elements{0, 0, 0.3433, 0.8137}));
}

TEST_F(Corners, ABatchNormTrainsIfItsCallDid) {
  auto gradientInMode = [&](const char *trains) {
    return gradientOf("float[2, 1] w = {1, 3}, float[1] one = {1}, float[1] zero = {0}, float[1] var = {4}",
                      joined(R"(["y = _native_batch_norm_legit_functional.default(%p_w, None, None, %b_mean, %b_var, )",
                             trains,
                             ", 0.1, 0)\"] y = BatchNormalization<training_mode = 0>(w, one, zero, zero, var)"));
  };
  EXPECT_EQ(gradientInMode("False"), (Elements{0.5, 0.5}));
  // A batch's normalised values always sum to zero.
  EXPECT_EQ(gradientInMode("True"), (Elements{0, 0}));
}

TEST_F(Corners, LogarithmsOfSaturatedValues) {
  const char *logits = "float[3] w = {-1000, 0, 1000}, float one = {1}";
  EXPECT_EQ(gradientOf(logits, "s = Sigmoid(w) y = Log(s)"), (Elements{1, 0.5, 0}));
  EXPECT_EQ(gradientOf(logits, "s = Sigmoid(w) r = Sub(one, s) y = Log(r)"), (Elements{0, -0.5, -1}));
  EXPECT_EQ(gradientOf(logits, "e = Exp(w) s = Add(one, e) y = Log(s)"), (Elements{0, 0.5, 1}));
  EXPECT_EQ(gradientOf(logits, "s = Softmax(w) y = Log(s)"), (Elements{1, 1, -2}));
  EXPECT_EQ(gradientOf(logits, "e = Exp(w) s = ReduceSum(e) y = Log(s)"), (Elements{0, 0, 1}));
  EXPECT_EQ(gradientOf("float[2] w = {0, 0.5}, float floor = {-100}", "l = Log(w) y = Max(l, floor)"),
            (Elements{0, 2}));
}

TEST_F(Corners, Bounds) {
  const char *kinks = "float[4] w = {-1, 0, 6, 3}, float low = {0}, float high = {6}";
  EXPECT_EQ(gradientOf(kinks, R"onnx(["y = maximum.default(%p_w, %b)"] y = Max(w, low))onnx"),
            (Elements{0, 0.5, 1, 1}));
  EXPECT_EQ(gradientOf(kinks, R"onnx(["y = clamp.Tensor(%p_w, None, %b)"] y = Min(w, high))onnx"),
            (Elements{1, 1, 1, 1}));
  EXPECT_EQ(gradientOf(kinks, R"onnx(["y = clamp.default(%p_w, 0, 6)"] y = Clip(w, low, high))onnx"),
            (Elements{0, 1, 1, 1}));
  EXPECT_EQ(gradientOf(kinks, R"onnx(["y = hardtanh.default(%p_w, 0, 6)"] y = Clip(w, low, high))onnx"),
            (Elements{0, 0, 0, 1}));
  TextModel trained("() => (y) <float[3] w = {-2, 0, 5}, float low = {-1}> { y = Clip(w, low) }", 17, "pytorch");
  EXPECT_EQ(gradientsOf(trained.path), (Gradients{{"w", {0, 1, 1}}, {"low", {1}}}));
}

TEST_F(Corners, TiesAlongAnAxis) {
  const char *ties = "float[1, 1, 3] w = {2, 1, 2}, int64[1] last = {2}";
  EXPECT_EQ(gradientOf(ties, R"onnx(["y = max.dim(%p_w, 2)"] y = ReduceMax(w, last))onnx"), (Elements{1, 0, 0}));
  EXPECT_EQ(gradientOf(ties, R"onnx(["y = amax.default(%p_w, [2])"] y = ReduceMax(w, last))onnx"),
            (Elements{0.5, 0, 0.5}));
  EXPECT_EQ(gradientOf(ties, "y = ReduceMax(w, last) i = ArgMax<axis = 2>(w)"), (Elements{1, 0, 0}));
  EXPECT_EQ(gradientOf(ties, "y = GlobalMaxPool(w)"), (Elements{1, 0, 0}));
}

TEST_F(Corners, DetachedValues) {
  const char *pair = "float[2] w = {2, 3}";
  EXPECT_EQ(gradientOf(pair, R"onnx(["detach = detach.default(%p_w,)"] d = Identity(w)
                                ["y = mul.Tensor(%p_w, %detach)"] y = Mul(w, d))onnx"),
            (Elements{2, 3}));
  EXPECT_TRUE(messages.empty());
  EXPECT_EQ(gradientOf(pair, R"onnx(["y = sub.Tensor(%detach_1, %p_w)"] y = Sub(w, w))onnx"), (Elements{-1, -1}));
  ASSERT_EQ(messages.size(), 1U);
  EXPECT_TRUE(StringRef(messages[0]).contains("optimize=False"));
  // One call became two nodes, which both read the detached value.
  EXPECT_EQ(gradientOf(pair, R"onnx(["f = f.default(%detach,)"] e = Exp(w) ["f = f.default(%detach,)"] f = Mul(e, w)
                                ["y = add.Tensor(%f, %p_w)"] y = Add(f, w))onnx"),
            (Elements{1, 1}));
}

TEST_F(Corners, EmbeddingOptions) {
  auto withOptions = [&](const char *options) {
    return gradientOf("float[3, 1] w = {1, 2, 3}, int64[4] ids = {0, 2, 2, 1}",
                      joined("[\"y = embedding.default(%p_w, %ids", options, ")\"] y = Gather(w, ids)"));
  };
  EXPECT_EQ(withOptions(""), (Elements{1, 1, 2}));
  EXPECT_EQ(withOptions(", 0"), (Elements{0, 1, 2}));
  EXPECT_EQ(withOptions(", -1, True"), (Elements{1, 1, 1}));
  EXPECT_EQ(withOptions(", 1, True"), (Elements{1, 0, 1}));
}

TEST_F(Corners, EqualTensorsTrainApartAndSharedOnesTogether) {
  auto headOf = [&](const char *tensors, const char *head, const char *argument) {
    return gradientsOf(
        DynamoModel(joined("() => (y) <int64[1] ids = {1}, float[2, 1] table = {2, 3}", tensors, R"onnx(> {
        ["rows = embedding.default(%p_table, %ids)"] rows = Gather(table, ids)
        ["y = linear.default(%rows, )onnx",
                           argument, ")\"] y = Gemm<transB = 1>(rows, ", head, ")}"),
                    {"table", "head"})
            .path);
  };
  Gradients apart{{"table", {0, 5}}, {"head", {3, 3}}};
  EXPECT_EQ(headOf(", float[2, 1] head = {2, 3}", "head", "%p_head"), apart);
  EXPECT_EQ(headOf("", "table", "%p_head"), apart);
  EXPECT_EQ(headOf("", "table", "%p_table"), (Gradients{{"table", {3, 8}}}));
}

TEST_F(Corners, MergedTensorsGetTheirNamesBackAndAreExported) {
  DynamoModel merged(R"onnx(() => (y) <float a = {1}> {
      ["first = add.Tensor(%p_a, 1.0)"] first = Add(a, a)
      ["second = mul.Tensor(%first, %p_b)"] second = Mul(first, a)
      ["y = mul.Tensor(%b_c, %second)"] y = Mul(a, second)
    })onnx",
                     {"a", "b"}, {"c"});
  EXPECT_EQ(gradientsOf(merged.path), (Gradients{{"a", {1}}, {"b", {2}}}));
  NamedTensors trained{{"a", HostTensor::fromFloats({}, std::array{3.0F})},
                       {"b", HostTensor::fromFloats({}, std::array{5.0F})}};
  DynamoModel exported("() => (y) { y = Constant<value_float = 0.0>() }", {});
  ASSERT_TRUE(exportOnnx(merged.path, trained, exported.path).ok());
  EXPECT_EQ(gradientsOf(exported.path), (Gradients{{"a", {5}}, {"b", {4}}}));
}

} // namespace
} // namespace hlx::test
