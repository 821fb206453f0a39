#include "runtime/tensor/gguf/File.h"
#include "test/support/Expect.h"

#include <cstring>
#include <numeric>

namespace hlx::test {
namespace {

using gguf::Value;

LazyTensor ramp(const std::string &name, ElementType type, const Shape &shape) {
  std::vector<float> values(elementCount(shape));
  std::iota(values.begin(), values.end(), 0.F);
  return {name, type, shape, [=] { return Result(HostTensor::fromFloats(shape, values)); }};
}

std::string bytesOf(const gguf::Metadata &metadata, const std::vector<LazyTensor> &tensors) {
  ScratchFolder folder;
  must(gguf::writeFile(folder / "file", metadata, tensors));
  return std::string(must(mapFile(folder / "file")).text());
}

Result<gguf::File> parse(std::string_view bytes) {
  return gguf::parseFile(SharedBytes::copyOf(bytes.data(), bytes.size()), "file");
}

TEST(GgufFile, RoundTripsValuesAndTensors) {
  std::vector<std::string> words = {"", "a b", std::string("\0\xff", 2)};
  std::vector tensors = {ramp("odd", ElementType::F16, {3}), ramp("blocks", ElementType::Q4_K, {2, 3, 256})};
  std::string bytes = bytesOf({{"general.alignment", Value::of(16U)},
                               {"rate", Value::of(0.5F)},
                               {"on", Value::ofFlag(true)},
                               {"name", Value::ofText("x")},
                               {"words", Value::listOf(words)},
                               {"signs", Value::listOf(std::vector{-1, 1})}},
                              tensors);
  gguf::File file = must(parse(bytes));
  gguf::MetadataReader keys(file.metadata);
  EXPECT_EQ(keys.real("rate", 0, 1), 0.5);
  EXPECT_EQ(keys.flag("on"), true);
  EXPECT_EQ(keys.text("name"), "x");
  EXPECT_TRUE(std::ranges::equal(keys.texts("words", 3), words));
  EXPECT_EQ(keys.numbers("signs", 2), (std::vector{-1., 1.}));
  EXPECT_EQ(keys.unreadKeys(""), std::vector<std::string>{"general.alignment"});
  for (const LazyTensor &tensor : tensors) {
    EXPECT_EQ(file.tensors.at(tensor.name).shape, tensor.shape);
    EXPECT_EQ(file.tensors.at(tensor.name).data.text(),
              must(must(tensor.fetch()).convertedTo(tensor.type)).data.text());
  }
  for (size_t size = 4; size < bytes.size(); ++size)
    ASSERT_TRUE(failsWith(parse(bytes.substr(0, size)), "truncated")) << size;
}

TEST(GgufFile, NamesTheDamage) {
  const std::string good = bytesOf({{"key1", Value::listOf(std::vector{1})}, {"key2", Value::of(1U)}},
                                   {ramp("one", ElementType::Q8_0, {32}), ramp("two", ElementType::F32, {8})});
  auto changed = [&](size_t offset, auto number) {
    std::string bytes = good;
    std::memcpy(&bytes[offset], &number, sizeof number);
    return parse(bytes);
  };
  // After a key come its type, and for a list the items' type and count. After a tensor's name come its rank, its
  // sizes, its type and its offset.
  size_t key = good.find("key1") + 4, one = good.find("one") + 3, two = good.find("two") + 3;
  EXPECT_TRUE(failsWith(changed(0, 'g'), "letters GGUF"));
  EXPECT_TRUE(failsWith(changed(4, 1U), "version 1"));
  EXPECT_TRUE(failsWith(changed(4, 3U << 24), "big-endian"));
  EXPECT_TRUE(failsWith(changed(8, UINT64_MAX), "tensors, and the limit is"));
  EXPECT_TRUE(failsWith(changed(16, UINT64_MAX), "keys, and the limit is"));
  EXPECT_TRUE(failsWith(changed(24, UINT64_MAX), "runs past the end"));
  EXPECT_TRUE(failsWith(changed(key - 1, '2'), "'key2' twice"));
  EXPECT_TRUE(failsWith(changed(key, 13U), "unknown type 13"));
  EXPECT_TRUE(failsWith(changed(key + 4, 9U), "lists in a list"));
  EXPECT_TRUE(failsWith(changed(key + 8, uint64_t{1} << 62), "runs past the end"));
  EXPECT_TRUE(failsWith(changed(one, 5U), "5 axes"));
  EXPECT_TRUE(failsWith(changed(one + 4, 33U), "which Q8_0 cannot have"));
  EXPECT_TRUE(failsWith(changed(one + 4, INT64_MIN), "which Q8_0 cannot have"));
  EXPECT_TRUE(failsWith(changed(one + 12, 16U), "'one' is IQ2_XXS"));
  EXPECT_TRUE(failsWith(changed(one + 12, 999U), "unknown type 999"));
  EXPECT_TRUE(failsWith(changed(two + 16, 33U), "not a multiple of 32"));
  EXPECT_TRUE(failsWith(changed(two + 16, 32U), "overlaps"));
  EXPECT_TRUE(failsWith(changed(two + 16, UINT64_MAX - 31), "truncated"));
  EXPECT_TRUE(failsWith(changed(two - 3, std::array{'o', 'n', 'e'}), "two tensors named 'one'"));
}

TEST(GgufFile, JoinsPartsFromAnyOfThem) {
  ScratchFolder folder;
  auto writePart = [&](const std::string &name, uint32_t index, const std::string &tensor) {
    must(gguf::writeFile(folder / name,
                         {{"split.no", Value::of(index)},
                          {"split.count", Value::of(2U)},
                          {"split.tensors.count", Value::of(2U)},
                          {"from", Value::ofText(tensor)}},
                         {ramp(tensor, ElementType::F32, {2})}));
    return folder / name;
  };
  std::string first = writePart("m-00001-of-00002.gguf", 0, "a");
  EXPECT_TRUE(failsWith(gguf::readFile(first), "part 2 of 2: cannot open"));
  writePart("m-00002-of-00002.gguf", 1, "a");
  EXPECT_TRUE(failsWith(gguf::readFile(first), "is not part 2 of the same model"));
  for (const std::string &path : {first, writePart("m-00002-of-00002.gguf", 1, "b")}) {
    gguf::File whole = must(gguf::readFile(path));
    EXPECT_EQ(whole.tensors.size(), 2U);
    ASSERT_EQ(whole.metadata.size(), 1U);
    EXPECT_EQ(whole.metadata.at("from").texts().at(0), "a");
  }
  EXPECT_TRUE(failsWith(gguf::readFile(writePart("renamed.gguf", 0, "a")), "must end in -00001-of-00002.gguf"));
}

} // namespace
} // namespace hlx::test
