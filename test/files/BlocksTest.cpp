#include "runtime/tensor/Encodings.h"
#include "test/support/Expect.h"

#include <cmath>
#include <random>

namespace hlx::test {
namespace {

constexpr ElementType kWritten[] = {ElementType::Q8_0, ElementType::Q6_K, ElementType::Q5_K, ElementType::Q4_K,
                                    ElementType::Q4_0};

HostTensor normalValues(const Shape &shape, float deviation) {
  std::mt19937 random(1);
  std::normal_distribution<float> normal(0, deviation);
  std::vector<float> values(elementCount(shape));
  std::ranges::generate(values, [&] { return normal(random); });
  return HostTensor::fromFloats(shape, values);
}

double relativeError(const HostTensor &tensor, ElementType type) {
  std::vector<float> exact = tensor.toFloats(), decoded = must(tensor.convertedTo(type)).toFloats();
  double error = 0, total = 0;
  for (size_t i = 0; i < exact.size(); ++i) {
    error += std::pow(decoded[i] - exact[i], 2);
    total += std::pow(exact[i], 2);
  }
  return std::sqrt(error / total);
}

TEST(Blocks, DecodeAsTheGgufPackageDoes) {
  // Each sum is of (i + 1) * values[i], where PyPI's `gguf` decoded the same arbitrary bytes.
  const std::pair<ElementType, double> sums[] = {
      {ElementType::Q8_0, -1116559584.2200089},   {ElementType::Q6_K, -774.8326606750488},
      {ElementType::Q5_K, 7063330.469482422},     {ElementType::Q4_K, 3524643.643310547},
      {ElementType::Q4_0, -180473546.61695242},   {ElementType::Q2_K, -4072500208.0},
      {ElementType::Q3_K, 1828633600.0},          {ElementType::Q4_1, -377089707.41463},
      {ElementType::Q5_0, 51862228.90151703},     {ElementType::Q5_1, 4891577714.141418},
      {ElementType::IQ4_NL, -2504914661.4266133}, {ElementType::IQ4_XS, -2733236.1928710938},
  };
  for (auto [type, expected] : sums) {
    std::vector<uint8_t> bytes(storedBytes(type, 256));
    for (size_t i = 0; i < bytes.size(); ++i)
      bytes[i] = (i * i * 7 + i * 37 + 11) % 251;
    double sum = 0, place = 0;
    for (float value : HostTensor{type, {256}, SharedBytes::adopt(bytes)}.toFloats())
      sum += ++place * value;
    EXPECT_NEAR(sum / expected, 1, 1e-12) << typeName(type);
  }
}

TEST(Blocks, LoseNoMoreThanLlamaCppsQuantisers) {
  // The errors of ggml_quantize_chunk on normal values.
  const double errors[] = {0.00536, 0.01776, 0.03609, 0.07130, 0.08592};
  for (size_t i = 0; i < std::size(kWritten); ++i)
    EXPECT_LT(relativeError(normalValues({256, 512}, 0.02F), kWritten[i]), errors[i]) << typeName(kWritten[i]);
}

TEST(Blocks, HoldConstantsSpikesAndOneSidedValues) {
  for (ElementType type : kWritten) {
    for (float value : {1e-3F, -1.F, 3.F, kLargestBlockValue, -kLargestBlockValue}) {
      std::vector<float> constant(256, value), spike(256), ramp(256);
      spike[77] = value;
      for (size_t i = 0; i < ramp.size(); ++i)
        ramp[i] = value * float(i % 32 + 1) / 32;
      EXPECT_LT(relativeError(HostTensor::fromFloats({256}, constant), type), 0.01) << typeName(type) << value;
      EXPECT_LT(relativeError(HostTensor::fromFloats({256}, spike), type), 0.01) << typeName(type) << value;
      EXPECT_LT(relativeError(HostTensor::fromFloats({256}, ramp), type), 0.07) << typeName(type) << value;
    }
    for (float tiny : {0.F, 1e-20F, -1e-42F})
      for (float decoded : must(HostTensor::fromFloats({256}, std::vector(256, tiny)).convertedTo(type)).toFloats())
        ASSERT_NEAR(decoded, 0, 1e-7) << typeName(type);
  }
}

TEST(Blocks, ConvertByRowsToTheSameBytes) {
  // More values than one thread's share, in rows that end inside a stretch of short blocks.
  HostTensor tensor = normalValues({2, 1500, 96}, 1), whole = must(tensor.convertedTo(ElementType::Q4_0));
  ASSERT_EQ(whole.rowCount(), 3000);
  EXPECT_EQ(whole.data.bytes.size(), 3000U * 3 * 18);
  EXPECT_EQ(must(tensor.rows(2725, 11).convertedTo(ElementType::Q4_0)).data.text(), whole.rows(2725, 11).data.text());
  EXPECT_EQ(whole.at(2725 * 96 + 41), whole.rows(2725, 1).toFloats()[41]);
}

TEST(Blocks, RefuseWhatTheyCannotHold) {
  for (float value : {NAN, INFINITY, 1e6F})
    EXPECT_TRUE(failsWith(HostTensor::fromFloats({32}, std::vector(32, value)).convertedTo(ElementType::Q8_0),
                          "does not fit Q8_0"));
  EXPECT_TRUE(failsWith(normalValues({8, 96}, 1).convertedTo(ElementType::Q4_K), "not whole blocks of 256"));
  EXPECT_TRUE(failsWith(normalValues({256}, 1).convertedTo(ElementType::Q2_K), "does not write"));
}

TEST(Blocks, FallBackToAFinerEncoding) {
  EXPECT_EQ(findEncoding("q4_k")->fitting({3, 512}).name, "q4_k");
  EXPECT_EQ(findEncoding("q4_k")->fitting({256, 576}).name, "q8_0");
  EXPECT_EQ(findEncoding("q4_k")->fitting({256, 50}).name, "f16");
}

} // namespace
} // namespace hlx::test
