#include "runtime/tensor/Safetensors.h"
#include "runtime/tensor/SmallFloats.h"
#include "test/support/Expect.h"

namespace hlx::test {
namespace {

/// Every finite value survives a round trip, and the numbers between two neighbours go to the nearer, or the even.
template <typename Small>
void expectNearestEven(uint32_t largestBits, float largest, float smallest) {
  using Bits = decltype(Small::bits);
  EXPECT_EQ(Small{Bits(largestBits)}.toFloat(), largest);
  EXPECT_EQ(Small{1}.toFloat(), smallest);
  for (uint32_t bits = 0; bits < largestBits; ++bits) {
    double low = Small{Bits(bits)}.toFloat(), middle = (low + Small{Bits(bits + 1)}.toFloat()) / 2;
    ASSERT_EQ(Small::from(low).bits, bits);
    ASSERT_EQ(Small::from(-low).toFloat(), -low);
    ASSERT_EQ(Small::from(middle).bits, bits + bits % 2);
    ASSERT_EQ(Small::from(std::nextafter(middle, 0)).bits, bits);
    ASSERT_EQ(Small::from(std::nextafter(middle, INFINITY)).bits, bits + 1);
  }
  EXPECT_TRUE(std::isnan(Small::from(NAN).toFloat()));
}

TEST(SmallFloats, RoundToNearestEven) {
  expectNearestEven<Float16>(0x7bff, 65504, 0x1p-24F);
  expectNearestEven<BFloat16>(0x7f7f, 0x1.fep127F, 0x1p-133F);
  expectNearestEven<Float8>(0x7e, 448, 0x1p-9F);
}

TEST(SmallFloats, OverflowToInfinityOrSaturate) {
  EXPECT_EQ(Float16::from(65519.F).toFloat(), 65504);
  EXPECT_EQ(Float16::from(-65520.F).toFloat(), -INFINITY);
  EXPECT_EQ(BFloat16::from(3.4e38F).toFloat(), INFINITY);
  EXPECT_EQ(Float8::from(480.F).toFloat(), 448);
  EXPECT_EQ(Float8::from(-INFINITY).toFloat(), -448);
}

TEST(HostTensor, ConvertsIntegersExactlyOrNotAtAll) {
  HostTensor wide{ElementType::I64, {2}, SharedBytes::adopt(std::vector<int64_t>{INT64_MAX, 0})};
  EXPECT_EQ(must(wide.convertedTo(ElementType::U64)).data.text(), wide.data.text());
  EXPECT_EQ(must(wide.convertedTo(ElementType::Bool)).toFloats(), (std::vector<float>{1, 0}));
  EXPECT_TRUE(failsWith(wide.convertedTo(ElementType::I32), "9223372036854775807 does not fit I32"));
  for (float value : {0.5F, NAN, 0x1p31F})
    EXPECT_FALSE(HostTensor::fromFloats({}, {&value, 1}).convertedTo(ElementType::I32).ok());
}

TEST(Safetensors, RoundTripsEveryTypeAligned) {
  SafetensorsFile file{.metadata = {{"step", "3\n"}}};
  for (ElementType type : plan::EnumValuesElementType())
    if (!isBlockType(type))
      file.tensors[joined("a\"", typeName(type))] =
          must(HostTensor::fromInts({1, 3}, std::array{1, 0, 1}).convertedTo(type));
  file.tensors["empty"] = {ElementType::F32, {0, 4}};
  ScratchFolder folder;
  must(writeSafetensors(folder / "file", file));
  SafetensorsFile read = must(readSafetensors(folder / "file"));
  EXPECT_EQ(read.metadata, file.metadata);
  ASSERT_EQ(read.tensors.size(), file.tensors.size());
  for (const auto &[name, tensor] : file.tensors) {
    const HostTensor &other = read.tensors.at(name);
    EXPECT_TRUE(other.type == tensor.type && other.shape == tensor.shape && other.data.text() == tensor.data.text());
    EXPECT_EQ(reinterpret_cast<uintptr_t>(other.data.bytes.data()) % elementBytes(other.type), 0U);
  }

  SharedBytes whole = must(mapFile(folder / "file"));
  for (size_t size = 0; size < whole.bytes.size(); ++size)
    ASSERT_FALSE(parseSafetensors(whole.slice(0, size), "cut").ok()) << size;
}

TEST(Safetensors, RefusesBadHeaders) {
  auto parse = [](const std::string &header) {
    uint64_t size = header.size();
    std::string bytes = std::string(reinterpret_cast<const char *>(&size), sizeof size) + header + "12345678";
    return parseSafetensors(SharedBytes::copyOf(bytes.data(), bytes.size()), "file");
  };
  auto entry = [](const char *name, const char *type, const char *shape, const char *offsets) {
    return joined('"', name, R"(":{"dtype":")", type, R"(","shape":[)", shape, R"(],"data_offsets":[)", offsets, "]}");
  };
  std::string good = entry("a", "F32", "2", "0,8");
  EXPECT_TRUE(parse("{" + good + "}").ok());
  const std::pair<std::string, const char *> cases[] = {
      {good + "," + good, "two tensors named 'a'"},
      {good + "," + entry("b", "F32", "1", "4,8"), "overlap"},
      {entry("a", "F32", "1", "0,4"), "belong to no tensor"},
      {entry("a", "F32", "3", "0,8"), "needs 12 bytes"},
      {entry("a", "F32", "3", "0,12"), "truncated"},
      {entry("a", "F32", "-2", "0,8"), "valid dtype, shape"},
      {entry("a", "F32", "4294967296,4294967296", "0,0"), "overflows"},
      {entry("a", "C64", "1", "0,8"), "unsupported type 'C64'"},
      {good + R"(,"__metadata__":{"a":1})", "map of strings"},
      {R"("a":)" + std::string(100'000, '['), "nested too deeply"},
      {R"("a":1)", "valid dtype"},
      {good + ",", "not a JSON object"},
  };
  for (const auto &[members, cause] : cases)
    EXPECT_TRUE(failsWith(parse("{" + members + "}"), cause));
}

} // namespace
} // namespace hlx::test
