#include "compiler/training/Lora.h"
#include "compiler/weights/Adapters.h"
#include "test/support/Reference.h"

namespace hlx::testing {
namespace {

/// Both layouts of a weight, and a square one, whose shape does not tell its layout.
void layers(Graph &g) {
  Value first = g.weight({3, 5}), second = g.weight({4, 5}), square = g.weight({4, 4});
  Value x = g.floats({2, 3});
  for (Value matrix : {first, g.swapAxes(second, 0, 1), g.swapAxes(square, 0, 1)})
    x = g.unary(UnaryKind::Tanh, g.matmul(x, matrix));
  g.output(x);
}

class LoraTest : public ::testing::Test {
protected:
  void SetUp() override {
    ASSERT_TRUE(succeeded(addLora(*adapted.model.module, {.rank = 2, .alpha = 5})));
    for (BufferOp buffer : adapted.model.module->getOps<BufferOp>()) {
      if (!isLoraTensor(buffer.getSymName()))
        continue;
      std::vector<float> values(buffer.getTensorType().getNumElements());
      for (float &value : values)
        value = buffer.getRole() == Role::Frozen ? float(*buffer.getInitMean()) : float(engine() % 200) / 400 - 0.25F;
      adapted.contents[buffer.getSymName().str()] = {values.begin(), values.end()};
      adapters[buffer.getSymName().str()] = HostTensor::fromFloats(buffer.getTensorType().getShape().vec(), values);
    }
  }

  Result<NamedTensors> merge() { return mergeLora(*plain.model.module, plain.model.weights, adapters); }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  Example plain = Graph::build(context, layers), adapted = Graph::build(context, layers);
  NamedTensors adapters;
  std::mt19937 engine;
};

TEST_F(LoraTest, MergedWeightsGiveTheAdaptedOutput) {
  Elements expected = interpret(*adapted.model.module, adapted.contents)["output0"];
  EXPECT_FALSE(agree(interpret(*plain.model.module, plain.contents)["output0"], expected, 1e-2));
  Result<NamedTensors> merged = merge();
  ASSERT_TRUE(merged.ok()) << merged.status().message();
  EXPECT_EQ(merged->size(), 3U);
  for (const auto &[name, tensor] : *merged)
    llvm::copy(tensor.toFloats(), plain.contents[name].begin());
  EXPECT_TRUE(agree(interpret(*plain.model.module, plain.contents)["output0"], expected, kConstantRounding));
}

TEST_F(LoraTest, MergingRefusesAdaptersThatDoNotFit) {
  auto expectRefusal = [&](StringRef cause) {
    Result<NamedTensors> merged = merge();
    ASSERT_FALSE(merged.ok());
    EXPECT_TRUE(StringRef(merged.status().message()).contains(cause)) << merged.status().message();
  };
  adapters["other.lora_B"] = adapters["parameter0.lora_B"];
  expectRefusal("'other.lora_B' adapts no");
  adapters["parameter1.lora_B"] = adapters["parameter0.lora_B"];
  expectRefusal("do not fit 5 inputs and 4 outputs");
  adapters.erase("parameter0.lora_A");
  expectRefusal("both of its adapters");
  adapters.erase("lora_alpha");
  expectRefusal("without the scalar 'lora_alpha'");
}

} // namespace
} // namespace hlx::testing
