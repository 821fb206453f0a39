#include "compiler/frontend/onnx/Weights.h"

#include "test/onnx/TextModel.h"

namespace hlx::importer {
namespace {

using test::TextModel;
using Kinds = std::map<std::string, std::string>;

Kinds kindsOf(const Weights &weights) {
  Kinds kinds;
  for (const Weight &weight : weights.all)
    kinds[weight.name] = weight.kind == Weight::Parameter  ? "parameter " + weight.origin
                         : weight.kind == Weight::Constant ? "constant"
                                                           : (weight.isTransposed ? "transpose of " : "copy of ") +
                                                                 weights.all[weight.parameter].name;
  return kinds;
}

Kinds classifyTorchScript(const std::string &graph) {
  OnnxModel model = readModel(TextModel(graph, 17, "pytorch").path);
  return kindsOf(classifyWeights(model));
}

/// The text format cannot hold the dynamo exporter's metadata.
Weights classifyDynamo(const std::string &graph, const std::vector<std::string> &parameters, const Kinds &foldedFrom) {
  OnnxModel model = readModel(TextModel(graph, 20, "pytorch").path);
  model.hasSignature = true;
  model.storedTensors["b_table"] = {"table", false};
  for (const std::string &name : parameters)
    model.storedTensors["p_" + name] = {name, true};
  for (Initializer &initializer : model.graph.initializers)
    if (foldedFrom.contains(initializer.name))
      initializer.foldedFrom = foldedFrom.at(initializer.name);
  return classifyWeights(model);
}

TEST(Dynamo, CopiesForEachExampleAreOneParameterButEqualExpertsAreNot) {
  Weights weights =
      classifyDynamo(R"((float[2,1,2] x) => (y) <
      float[2,1,2] token = {0, 0, 0, 0}, float[2,2,2] positions = {1, 2, 3, 4, 1, 2, 3, 4},
      float[2,2,2] experts = {5, 6, 7, 8, 5, 6, 7, 8}, float[2,1,2] zeros = {0, 0, 0, 0},
      float[2,1,2] listed = {9, 8, 9, 8}> {
    joined = Concat<axis = 1>(token, x)
    placed = Add(joined, positions)
    mixed = MatMul(placed, experts)
    shifted = Add(mixed, zeros)
    y = Add(shifted, listed)
  })",
                     {"a", "b", "c", "d", "listed"},
                     {{"token", "['a']"}, {"positions", "['b']"}, {"experts", "['c']"}, {"zeros", "['d']"}});
  std::map<std::string, int64_t> rows;
  for (const Weight &weight : weights.all)
    rows[weight.name] = weight.trainedPart().shape[0];
  EXPECT_EQ(rows, (decltype(rows){{"token", 1}, {"positions", 1}, {"experts", 2}, {"zeros", 2}, {"listed", 2}}));
}

TEST(TorchScript, FloatsAreParametersUnlessTheyPlainlyAreNot) {
  Kinds kinds = classifyTorchScript(R"((float[2,2] x) => (y) <
      float[2] bias = {0, 0}, float temperature = {2}, float "onnx::Pow_7" = {2}, int64[1] shape = {4},
      float[2,2] additive = {0, -1e9, 0, 0}, float[2,2] triangle = {1, 0, 1, 1}, float[2,2] eye = {1, 0, 0, 1},
      float[2] scales = {1, 2}, float[2] frequencies = {1, 0.01}, float[2] gain = {1, 0.5}> {
    angles = Mul(x, frequencies)
    cosines = Cos(angles)
    scaled = Mul(cosines, gain)
    y = Resize(scaled, "", scales)
  })");
  EXPECT_EQ(kinds, (Kinds{{"bias", "parameter bias"},
                          {"temperature", "parameter temperature"},
                          {"eye", "parameter eye"},
                          {"gain", "parameter gain"},
                          {"onnx::Pow_7", "constant"},
                          {"shape", "constant"},
                          {"additive", "constant"},
                          {"triangle", "constant"},
                          {"scales", "constant"},
                          {"frequencies", "constant"}}));
}

TEST(TorchScript, TiesAHeadToItsTableButNotEqualLayers) {
  Kinds kinds = classifyTorchScript(R"((int64[2] ids) => (y) <
      float[2,3] "onnx::MatMul_1" = {1, 3, 5, 2, 4, 6}, float[3,2] wte = {1, 2, 3, 4, 5, 6},
      float[2,2] first = {7, 8, 9, 6}, float[2,2] second = {7, 8, 9, 6}> {
    x = Gather(wte, ids)
    h = Gemm(x, first)
    g = Gemm(h, second)
    y = MatMul(g, "onnx::MatMul_1")
  })");
  EXPECT_EQ(kinds, (Kinds{{"wte", "parameter wte"},
                          {"onnx::MatMul_1", "transpose of wte"},
                          {"first", "parameter first"},
                          {"second", "parameter second"}}));
}

TEST(TorchScript, SplitsMergedTensorsButNotAModuleThatRunsTwice) {
  Kinds kinds = classifyTorchScript(R"((float[2,2] x) => (y) <
      float[2] "a.bias" = {0, 0}, float[2,2] "onnx::MatMul_1" = {1, 2, 3, 4}> {
    "b.bias" = Identity("a.bias")
    "onnx::MatMul_2" = Identity("onnx::MatMul_1")
    "onnx::MatMul_3" = Identity("onnx::MatMul_1")
    ["/layers/layers.0/ffn/MatMul"] h = MatMul(x, "onnx::MatMul_1")
    ["/layers/layers.0/ffn_1/MatMul"] g = MatMul(h, "onnx::MatMul_2")
    ["/layers/layers.1/ffn/MatMul"] f = MatMul(g, "onnx::MatMul_3")
    y = Sum(f, "a.bias", "b.bias")
  })");
  EXPECT_EQ(kinds, (Kinds{{"a.bias", "parameter a.bias"},
                          {"b.bias", "parameter b.bias"},
                          {"onnx::MatMul_1", "parameter layers.0.ffn.weight"},
                          {"onnx::MatMul_3", "parameter layers.1.ffn.weight"}}));
}

TEST(Dynamo, FollowsTheSignatureThroughFolding) {
  Weights weights = classifyDynamo(
      R"((int64[2] ids) => (y) <
          float[3,2] "lm_head.weight" = {1, 2, 3, 4, 5, 6}, float[2,3] val_1 = {1, 3, 5, 2, 4, 6},
          float[2,2] val_2 = {7, 8, 9, 6}, float[2] val_3 = {3, 4}, float[2] table = {5, 6}, float[2] val_4 = {1, 9}> {
        x = Gather("lm_head.weight", ids)
        y = MatMul(x, val_1)
      })",
      {"wte.weight", "lm_head.weight", "proj.weight"},
      {{"val_1", "['lm_head.weight']"}, {"val_2", "['proj.weight', 'val_0']"}, {"val_3", "['table']"}});
  EXPECT_EQ(kindsOf(weights), (Kinds{{"lm_head.weight", "parameter lm_head.weight"},
                                     {"val_1", "transpose of lm_head.weight"},
                                     {"val_2", "parameter proj.weight"},
                                     {"val_3", "constant"},
                                     {"val_4", "constant"},
                                     {"table", "constant"}}));
  EXPECT_TRUE(weights.lost.empty());
}

TEST(Dynamo, FindsParametersThatWereMergedAway) {
  Weights weights = classifyDynamo(R"((float[2] x) => (y) <float[2] "ln_1.weight" = {1, 1}> {
                                        y = Mul(x, "ln_1.weight")
                                      })",
                                   {"ln_1.weight", "ln_2.weight"}, {});
  EXPECT_EQ(weights.lost, std::vector<std::string>{"ln_2.weight"});
}

} // namespace
} // namespace hlx::importer
