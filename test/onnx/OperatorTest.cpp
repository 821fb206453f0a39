// Each graph of graphs.txt gives ONNX Runtime's result, and gradients that match finite differences, both as it is
// imported and after recognition.
#include "compiler/frontend/onnx/Import.h"
#include "compiler/frontend/onnx/Operators.h"
#include "compiler/training/autodiff/Differentiate.h"
#include "compiler/transforms/recognise/Recognise.h"
#include "compiler/transforms/simplify/Simplify.h"
#include "mlir/IR/Verifier.h"
#include "test/onnx/TextModel.h"
#include "llvm/ADT/StringExtras.h"

#include <numeric>

namespace hlx::test {
namespace {

std::string contentsOf(const std::string &path) { return std::string(importer::orRefuse(mapFile(path)).text()); }

Elements wave(int64_t size, double frequency, double phase) {
  Elements values(size);
  for (auto [index, value] : llvm::enumerate(values))
    value = float(std::sin(frequency * double(index) + phase));
  return values;
}

/// A model with the weighted sum of its output and that sum's gradients added to `forward`.
class Probe {
public:
  explicit Probe(ModuleOp module) : module(module) {
    ModuleEditor editor(module);
    EntryOp entry = editor.entry("forward");
    Builder b(entry);
    Value output = (*entry.getOps<WriteOp>().begin()).getValue();
    shape = describeShape(shapeOf(output));
    Value weights = b.constant(b.getF32Type(), shapeOf(output), wave(sizeOf(output), 1, M_PI / 2));
    Value sum = b.sumAll(b.mul(output, weights));
    b.write(editor.addBuffer(Role::Output, "sum", typeOf(sum)), sum);
    for (ReadOp read : llvm::to_vector(entry.getOps<ReadOp>())) {
      if (StringRef name = read.getBuffer(); name.size() == 1 && sizeOf(read) > 0) {
        inputs[name.str()] = wave(sizeOf(read), 1.7, 2.3 * (name[0] - 'a') + 0.5);
        Value gradient = differentiate(b, sum, b.splatLike(sum, 1), read.getResult())->front();
        b.write(editor.addBuffer(Role::Output, "d" + name.str(), typeOf(read)),
                gradient ? gradient : b.splatLike(read, 0));
      }
    }
    EXPECT_TRUE(succeeded(mlir::verify(module)));
  }

  Elements run(const std::string &result) {
    Interpreter interpreter(module);
    for (const auto &[name, values] : inputs)
      interpreter.set(name, values);
    interpreter.run("forward");
    return interpreter.get(result);
  }

  void expectFiniteDifferences() {
    constexpr double kStep = 1e-6;
    for (auto &[name, values] : inputs) {
      Elements gradient = run("d" + name), original = values;
      // Three directions that share no pattern with the data catch what one for each element would.
      for (double frequency : {0.37, 2.9, 5.1}) {
        Elements direction = wave(std::ssize(values), frequency, 1);
        auto sumAt = [&](double distance) {
          for (auto [value, start, step] : llvm::zip(values, original, direction))
            value = start + distance * step;
          return run("sum")[0];
        };
        double slope = (sumAt(kStep) - sumAt(-kStep)) / (2 * kStep);
        EXPECT_NEAR(std::inner_product(gradient.begin(), gradient.end(), direction.begin(), 0.0), slope,
                    1e-5 * (1 + std::abs(slope)))
            << "input " << name;
      }
      values = original;
    }
  }

  std::string shape;

private:
  ModuleOp module;
  std::map<std::string, Elements> inputs;
};

TEST(Operators, MatchOnnxRuntimeAndFiniteDifferences) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  std::string text = contentsOf("test/onnx/graphs.txt");
  for (StringRef line : llvm::split(text, '\n')) {
    if (line.empty() || line.starts_with("#"))
      continue;
    SCOPED_TRACE(line.str());
    auto [graph, results] = line.rsplit(" -> ");
    auto [shape, sumText] = results.rsplit(' ');
    graph = graph.split(" = (").first;
    int opset = 23;
    if (graph.consume_front("opset "))
      graph.consumeInteger(10, opset);
    for (bool recognises : {false, true}) {
      SCOPED_TRACE(recognises ? "recognised" : "as imported");
      FailureOr<Model> model = importOnnx(TextModel(graph.str(), opset).path, {}, context);
      ASSERT_TRUE(succeeded(model));
      if (recognises) {
        simplify(*model->module);
        ASSERT_TRUE(succeeded(recognise(*model->module)));
        simplify(*model->module);
        groupExperts(*model->module);
        simplify(*model->module);
      }
      Probe probe(*model->module);
      EXPECT_EQ(probe.shape, shape.str());
      // ONNX Runtime computed in f32.
      double expected = std::stod(sumText.str());
      EXPECT_NEAR(probe.run("sum")[0], expected, 1e-5 * (1 + std::abs(expected)));
      probe.expectFiniteDifferences();
    }
  }
}

TEST(Operators, EachHasAGraph) {
  std::string text = contentsOf("test/onnx/graphs.txt");
  for (const auto &[name, handler] : importer::allOperators())
    if (!name.starts_with("Random")) {
      EXPECT_TRUE(StringRef(text).contains(joined("= ", name.str(), "(")) ||
                  StringRef(text).contains(joined("= ", name.str(), "<")))
          << name.str();
    }
}

TEST(Operators, RandomOnesHaveTheirMeanAndVariance) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  for (auto [node, mean, variance] : {std::tuple("RandomUniformLike<low=1.0, high=4.0>", 2.5, 0.75),
                                      std::tuple("RandomNormalLike<mean=1.0, scale=0.5>", 1.0, 0.25)}) {
    FailureOr<Model> model =
        importOnnx(TextModel(joined("(float[4,5000] a) => (y) { y = ", node, "(a) }")).path, {}, context);
    ASSERT_TRUE(succeeded(model));
    Elements drawn = Probe(*model->module).run("y");
    double sum = 0, squares = 0;
    for (double value : drawn) {
      sum += value;
      squares += (value - mean) * (value - mean);
    }
    // About four standard errors.
    EXPECT_NEAR(sum / double(drawn.size()), mean, 0.025) << node;
    EXPECT_NEAR(squares / double(drawn.size()), variance, 0.02) << node;
  }
}

TEST(Operators, TheManualListsExactlyThose) {
  std::string manual = contentsOf("docs/onnx.md");
  std::set<std::string> listed, supported;
  for (StringRef line : llvm::split(StringRef(manual).split("\n## Operators\n").second.split("\n#").first, '\n'))
    if (line.starts_with("| ") && line.contains('`'))
      for (StringRef name : llvm::split(line.drop_front().split('|').second, ','))
        listed.insert(name.trim("` |").str());
  for (const auto &[name, handler] : importer::allOperators())
    supported.insert(name.str());
  EXPECT_EQ(listed, supported);
}

} // namespace
} // namespace hlx::test
