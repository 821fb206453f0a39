#include "runtime/data/files/TextReader.h"
#include "test/data/Fixture.h"

#include <filesystem>
#include <numeric>
#include <set>

namespace hlx::data {
namespace {

std::string llmcFile(uint32_t magic, uint32_t version, uint32_t count, const std::string &tokens) {
  std::vector<uint32_t> header = {magic, version, count};
  header.resize(256);
  return bytesOf(header) + tokens;
}

TEST_F(DataTest, RunningTextPredictsEachTokenOnceInOrder) {
  LoadedData data = load(write("a.txt", "abcdefg"));
  EXPECT_EQ(all(*data.main, "input_ids"), (std::vector<Row>{{'a', 'b', 'c', 'd'}, {'e', 'f', 0, 0}}));
  EXPECT_EQ(all(*data.main, "labels"), (std::vector<Row>{{'b', 'c', 'd', 'e'}, {'f', 'g', kNo, kNo}}));
  EXPECT_EQ(data.main->measure(data.main->inOrder(1)).labels, 2U);
  EXPECT_EQ(fill(*data.main, 0, true)["labels"], Row(4, kNo));
}

TEST_F(DataTest, RandomWindowsReachEveryOffsetButNotTheHeldOutEnd) {
  LoadedData data = load(write("a.txt", "abcdefghXY"), 0.2);
  std::set<int32_t> lastLabels;
  for (uint64_t position = 0; position < 100; ++position)
    lastLabels.insert(fill(*data.main, data.main->shuffled(1, position))["labels"].back());
  EXPECT_EQ(lastLabels, (std::set<int32_t>{'e', 'f', 'g', 'h'}));
  EXPECT_EQ(all(*data.heldOut, "labels"), (std::vector<Row>{{'Y', kNo, kNo, kNo}}));
}

TEST_F(DataTest, EachEpochIsAnotherPermutation) {
  for (int count : {1, 2, 16, 17, 1000}) {
    std::string lines;
    for (int i = 0; i < count; ++i)
      lines += "{\"text\": \"ab\"}\n";
    LoadedData data = load(write("a.jsonl", lines));
    auto order = [&](uint64_t seed, uint64_t epoch) {
      std::vector<uint64_t> examples(count);
      for (int i = 0; i < count; ++i)
        examples[i] = data.main->shuffled(seed, epoch * count + i);
      return examples;
    };
    std::vector<uint64_t> identity(count);
    std::iota(identity.begin(), identity.end(), 0);
    EXPECT_TRUE(std::ranges::is_permutation(order(5, 3), identity));
    if (count >= 16) {
      EXPECT_EQ((std::set{identity, order(5, 0), order(5, 1), order(6, 0)}).size(), 4U);
    }
  }
}

TEST_F(DataTest, FillsTheUsualInputsByName) {
  for (const char *name : {"attention_mask", "token_type_ids"})
    consumer.inputs.push_back({name, ElementType::I32, {1, 4}});
  consumer.inputs.push_back({"position_ids", ElementType::I32, {4}});
  EXPECT_EQ(fill(*load(write("a.jsonl", R"({"text": "ab", "meta": {"text": 1}})")).main, 0),
            (Rows{{"input_ids", {'a', 'b', 0, 0}},
                  {"labels", {'b', kEndToken, kNo, kNo}},
                  {"attention_mask", {1, 1, 0, 0}},
                  {"token_type_ids", {0, 0, 0, 0}},
                  {"position_ids", {0, 1, 2, 3}}}));
  consumer.inputs.push_back({"pixels", ElementType::F32, {1, 4}});
  expectRefusal(write("a.txt", "abcdefg"), "'pixels'");
}

TEST_F(DataTest, AModelThatShiftsGetsItsOwnTokensAsLabels) {
  consumer.wantsShiftedLabels = [] { return Result(false); };
  LoadedData data = load(write("a.txt", "abcdef"));
  EXPECT_EQ(all(*data.main, "input_ids"), (std::vector<Row>{{'a', 'b', 'c', 'd'}, {'d', 'e', 'f', 0}}));
  EXPECT_EQ(all(*data.main, "labels"), (std::vector<Row>{{kNo, 'b', 'c', 'd'}, {kNo, 'e', 'f', kNo}}));
}

TEST_F(DataTest, OnlyTheCompletionCounts) {
  EXPECT_EQ(labelsOf("a.jsonl", R"({"prompt": "abc", "completion": "d"})"),
            (std::vector<Row>{{kNo, kNo, 'd', kEndToken}}));
  EXPECT_EQ(notes, "");
}

TEST_F(DataTest, LongAndEmptyRecordsAreReported) {
  LoadedData data = load(write("a.jsonl", R"({"text": "abcdef"})"));
  EXPECT_EQ(all(*data.main, "input_ids"), (std::vector<Row>{{'a', 'b', 'c', 'd'}, {'c', 'd', 'e', 'f'}}));
  EXPECT_EQ(all(*data.main, "labels"), (std::vector<Row>{{'b', 'c', 'd', 'e'}, {kNo, kNo, 'f', kEndToken}}));
  EXPECT_TRUE(wasNoted("1 of 1 records are too long"));
  EXPECT_EQ(labelsOf("a.jsonl", R"({"prompt": "abcdefgh", "completion": "i"})"),
            (std::vector<Row>{{kNo, kNo, 'i', kEndToken}}));
  EXPECT_TRUE(wasNoted("sees only its end"));
  EXPECT_EQ(labelsOf("a.jsonl", "{\"text\": \"\"}\n{\"text\": \"a\"}").size(), 1U);
  EXPECT_TRUE(wasNoted("1 of 2 records have no token"));
}

TEST_F(DataTest, FilesAsPeopleSaveThemReadAlike) {
  const std::vector<Row> text = labelsOf("a.txt", "aé\n😀\nb");
  for (const std::string &contents :
       {"\xEF\xBB\xBF"s + "aé\r\n😀\rb",
        "\xFF\xFE" + bytesOf<char16_t>({'a', 0xE9, '\r', '\n', 0xD83D, 0xDE00, '\n', 'b'}),
        "\xFE\xFF" + bytesOf<uint8_t>({0, 'a', 0, 0xE9, 0, '\n', 0xD8, 0x3D, 0xDE, 0, 0, '\n', 0, 'b'})})
    EXPECT_EQ(labelsOf("é b.TXT", contents), text);
  const std::vector<Row> records = labelsOf("a.jsonl", "{\"text\": \"ab\"}\n{\"text\": \"c\"}\n");
  for (const char *name : {"b.JSONL", "records"})
    EXPECT_EQ(labelsOf(name, "\xEF\xBB\xBF\r\n{\"Text\": \"ab\"}\r\n \t\r\n {\"text\":\"c\"}"), records);
}

TEST(TextReader, PiecesCutNeitherCharactersNorLineEnds) {
  for (const std::string &tail : {"😀"s, "\r\n"s, "é\r\n"s}) {
    const std::string start((1 << 20) - 1, 'x'), contents = start + tail + "y";
    std::string text, expected = contents;
    std::erase(expected, '\r');
    for (TextReader reader(contents, "t"); !reader.atEnd();)
      ASSERT_TRUE(reader.readPiece(text).ok());
    EXPECT_TRUE(text == expected);
  }
}

TEST_F(DataTest, BadTextIsRefusedWithItsLine) {
  expectRefusal(write("a.txt", "ab\r\ncaf\xE9 x"), "a.txt:2: the byte \\x");
  expectRefusal(write("a.txt", "a\0b\0"s), "UTF-16 without");
  expectRefusal(write("a.txt", "\xFF\xFEx"), "not valid UTF-16");
  expectRefusal(write("a.txt", ""), "empty");
  expectRefusal(write("a.jsonl", "\n\n"), "empty");
  expectRefusal(write("a.txt", "abc"), "--val-split 0", 0.1);
  const std::pair<const char *, const char *> records[] = {
      {R"({"text": "a", "text": "b"})", "the key 'text' appears twice"},
      {R"({"body": "a"})", "the record has no 'text'"},
      {R"({"prompt": "a"})", "the record has 'prompt' but no 'completion'"},
      {R"({"text": "a", "prompt": "b"})", "the record has both"},
      {R"({"text": ["a"]})", "'text' is a list"},
      {R"({"text": null})", "'text' is null"},
      {R"([{"text": "a"}])", "found a list"},
      {R"({"text": "a"} {"text": "b"})", "not valid JSON"},
      {R"({"text": "a)", "not valid JSON"}};
  for (auto [line, cause] : records)
    expectRefusal(write("a.jsonl", joined("{\"text\": \"ok\"}\n\n", line, "\n")), joined("a.jsonl:3: ", cause));
}

TEST_F(DataTest, ReadsTokenFiles) {
  const std::vector<Row> expected = {{2, 3, 259, 5}};
  const std::string narrow = bytesOf<uint16_t>({1, 2, 3, 259, 5});
  EXPECT_EQ(labelsOf("a.bin", narrow), expected);
  EXPECT_EQ(notes, "");
  EXPECT_EQ(labelsOf("a.bin", bytesOf<uint32_t>({1, 2, 3, 259, 5})), expected);
  EXPECT_TRUE(wasNoted("32-bit ids"));
  EXPECT_EQ(labelsOf("a.bin", bytesOf<uint64_t>({1, 2, 3, 259, 5})), expected);
  EXPECT_TRUE(wasNoted("64-bit ids"));
  EXPECT_EQ(labelsOf("a.bin", llmcFile(20240520, 1, 5, narrow)), expected);
  EXPECT_EQ(labelsOf("a.tokens", llmcFile(20240801, 7, 5, bytesOf<uint32_t>({1, 2, 3, 259, 5}))), expected);
  write("shard1.bin", narrow.substr(0, 4));
  write("shard2.bin", llmcFile(20240520, 1, 3, narrow.substr(4)));
  EXPECT_EQ(all(*load(folder / "shard*.bin").main, "labels"), expected);

  expectRefusal(write("a.bin", narrow + "x"), "odd");
  expectRefusal(write("a.bin", std::string(300, 'a')), "text or 8-bit ids");
  expectRefusal(write("a.bin", llmcFile(20240520, 1, 6, narrow)), "truncated");
  expectRefusal(write("a.bin", llmcFile(20240520, 2, 5, narrow)), "version 2");
  expectRefusal(write("a.bin", bytesOf<uint16_t>({1, 2, 260})), "token 260 at position 2");
  expectRefusal(write("a.bin", llmcFile(20240801, 7, 2, bytesOf<uint32_t>({1, UINT32_MAX}))), "token 4294967295");
}

TEST_F(DataTest, TellsALargeVocabularyIn32BitsFromASmallOneIn16) {
  for (BatchInput &input : consumer.inputs)
    input.indexLimit = 200'000;
  std::vector<uint32_t> large(201);
  std::vector<uint16_t> small(202);
  for (uint32_t i = 0; i < large.size(); ++i) {
    large[i] = 199'999 - 900 * i;
    small[i] = i % 3;
  }
  EXPECT_EQ(labelsOf("a.bin", bytesOf(large))[0], (Row{199'099, 198'199, 197'299, 196'399}));
  EXPECT_EQ(labelsOf("a.bin", bytesOf(small))[0], (Row{1, 2, 0, 1}));
}

TEST_F(DataTest, CachesTokensAndSurvivesADamagedCache) {
  std::string lines;
  for (int i = 0; i < 5000; ++i)
    lines += joined("{\"text\": \"", i, "\"}\n");
  const std::vector<Row> expected = labelsOf("a.jsonl", lines);
  EXPECT_TRUE(wasNoted("tokenizing"));
  EXPECT_EQ(labelsOf("a.jsonl", lines), expected);
  EXPECT_TRUE(wasNoted("cached tokens"));

  const std::string cached = std::filesystem::directory_iterator(folder / "cache")->path();
  std::string image(mapFile(cached)->text());
  image[100] ^= 1;
  ASSERT_TRUE(writeFile(cached, image).ok());
  EXPECT_EQ(labelsOf("a.jsonl", lines), expected);
  EXPECT_TRUE(wasNoted("tokenizing"));

  EXPECT_EQ(labelsOf("a.jsonl", lines + R"({"text": "x"})").size(), 5001U);
  ::setenv("HLX_CACHE_DIR", (write("file", "") + "/cache").c_str(), 1);
  EXPECT_EQ(labelsOf("a.jsonl", lines), expected);
  EXPECT_TRUE(wasNoted("not cached"));
}

TEST_F(DataTest, TakesExamplesFromTensors) {
  consumer.inputs = {
      {"x", ElementType::I32, {2, 2}, 9}, {"mask", ElementType::I32, {3}}, {"labels", ElementType::I32, {2}, 3}};
  NamedTensors tensors = {{"x", *HostTensor::fromInts({3, 2}, Row{1, 2, 3, 4, 5, 6}).convertedTo(ElementType::I64)},
                          {"mask", HostTensor::fromInts({3}, Row{1, 0, 1})},
                          {"labels", HostTensor::fromInts({3}, Row{0, kNo, 2})},
                          {"spare", HostTensor::fromInts({1}, Row{0})}};
  LoadedData data = load(writeTensors(tensors), 0.3);
  EXPECT_TRUE(wasNoted("'spare' is not used"));
  EXPECT_EQ(data.main->size(), 2U);
  EXPECT_EQ(data.main->measure(0).labels, 1U);
  EXPECT_EQ(data.main->measure(1).labels, 0U);
  EXPECT_EQ(fill(*data.heldOut, 0), (Rows{{"x", {5, 6, 777, 777}}, {"mask", {1, 0, 1}}, {"labels", {2, 777}}}));

  auto with = [&](const std::string &name, HostTensor tensor) {
    NamedTensors changed = tensors;
    changed[name] = std::move(tensor);
    return writeTensors(changed);
  };
  expectRefusal(with("labels", HostTensor::fromInts({3}, Row{0, 3, 2})), "value 3 in example 1");
  expectRefusal(with("labels", HostTensor::fromInts({3}, Row{0, -1, 2})), "value -1");
  expectRefusal(with("labels", HostTensor::fromInts({2}, Row{0, 1})), "has 2 examples, but 'x' has 3");
  expectRefusal(with("labels", HostTensor::fromFloats({3}, std::vector<float>(3))), "takes integers");
  expectRefusal(with("x", HostTensor::fromInts({2, 3}, Row(6))), "is [2, 3], but the model takes [2, 2]");
  tensors.erase("x");
  expectRefusal(writeTensors(tensors), "'x' is missing");
}

} // namespace
} // namespace hlx::data
