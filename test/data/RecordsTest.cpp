// Records in each kind of file, and as conversations.
#include "runtime/data/Packing.h"
#include "runtime/data/Preview.h"
#include "runtime/plan/PackingProtocol.h"
#include "runtime/support/RandomBits.h"
#include "test/data/Fixture.h"

#include <numeric>

namespace hlx::data {
namespace {

class RecordsTest : public DataTest {
protected:
  RecordsTest() {
    consumer.tokenizer.config.chatTemplates["default"] =
        "{% for m in messages %}{{ m.role[0] | upper }}{{ m.content }}.{% endfor %}{{ 'A' if add_generation_prompt }}";
  }

  /// The records, with a bar after each, and `$` for the end token.
  std::string preview(const std::string &path) {
    std::string shown;
    must(previewData(path, consumer, PreviewStyle::Brackets, [&](const std::string &record) {
      shown += record.substr(record.find('\n') + 1);
      shown.back() = '|';
      return Status();
    }));
    for (size_t at = 0; (at = shown.find("<#258>")) != shown.npos;)
      shown.replace(at, 6, "$");
    return shown;
  }
  std::string preview(const std::string &name, const std::string &contents) { return preview(write(name, contents)); }
};

const std::string kPairs = "a,\"b\"⟦c\nd$⟧|e⟦ f$⟧|";

TEST_F(RecordsTest, JsonArraysAndIndentedObjectsReadAsLinesDo) {
  const std::string first = R"("prompt": "a,\"b\"", "completion": "c\nd")",
                    second = R"("prompt": "e", "completion": " f", "x": ["]}"])";
  for (const std::string &contents :
       {"{" + first + "}\n{" + second + "}", "[{" + first + "},{" + second + "}]",
        " [\r\n {" + first + "} ,\n {" + second + "}\n]\n", "{\n" + first + "\n}\n{\n" + second + "\n}\n"})
    for (const char *name : {"a.json", "unnamed"})
      EXPECT_EQ(preview(name, contents), kPairs);
  expectRefusal(write("a.json", "[{" + first + "},\n{" + second + "}"), "a.json:2: the file ends inside");
  expectRefusal(write("a.json", "[{" + first + "}\n\n{"), "a.json:3: not valid JSON");
  expectRefusal(write("a.json", "[{" + first + "},\n{}]"), "a.json:2: the record has no");
  expectRefusal(write("a.json", "[{" + first + "}]\n[]"), "more after the JSON array");
  expectRefusal(write("a.json", "[]"), "empty");
}

TEST_F(RecordsTest, TablesReadAsSpreadsheetsSaveThem) {
  EXPECT_EQ(preview("a.csv", "prompt,completion\n\"a,\"\"b\"\"\",\"c\nd\"\ne, f"), kPairs);
  EXPECT_EQ(preview("a.CSV", "\xEF\xBB\xBFsep=;\r\nMy data;;\r\n;Prompt "
                             ";\"COMPLETION\";\r\n0;a,\"b\";\"c\r\nd\";\r\n;;;\r\n1;e; f\r\n\r\n"),
            kPairs);
  EXPECT_TRUE(wasNoted("header is on line 3"));
  for (const char *name : {"a.tsv", "unnamed"})
    EXPECT_EQ(preview(name, "prompt\tcompletion\na,\"b\"\t\"c\nd\"\ne\t f\n"), kPairs);
  EXPECT_EQ(preview("a.tsv", "text\n\"a\", b\n"), "\"⟦a\", b$⟧|");

  expectRefusal(write("a.csv", "text,n\n\"a\nb\",1\nc,d,2\n"), "a.csv:4: the row has 3 cells, but the header has 2");
  expectRefusal(write("a.csv", "text,n\na\n"), "a.csv:2: the row has 1");
  expectRefusal(write("a.csv", "text\n\"a\nb\n"), "a.csv:2: a quoted cell is never closed");
  expectRefusal(write("a.csv", "q,a\n1,2\n"), "a.csv:1: the table's header 'q,a' has no column 'text'");
  expectRefusal(write("a.csv", "text,Text\na,b\n"), "appears twice");
}

TEST_F(RecordsTest, RecordsCrossThePiecesOfALargeFile) {
  const std::string text(3'000, 'x');
  std::string table = "text\n", array = "[";
  for (int i = 0; i < 1000; ++i) {
    table += "\"" + text + "\n\"\"\"\n";
    array += (i ? ",{" : "{") + ("\"text\": \"" + text) + "\\n\\\"\"}";
  }
  for (const std::string &path : {write("a.csv", table), write("a.json", array + "]")}) {
    const Corpus corpus = must(loadCorpus(path, consumer));
    EXPECT_EQ(corpus.recordEnds.size(), 1000U);
    EXPECT_EQ(corpus.tokens.size(), 1000U * 3003);
  }
}

TEST_F(RecordsTest, FlagsNameTheColumns) {
  const std::string path = write("a.csv", "q,a,text\n1,2,34\n");
  consumer.options.columns = {.prompt = "Q", .completion = "a"};
  EXPECT_EQ(preview(path), "1⟦2$⟧|");
  consumer.options.columns = {.user = "q", .assistant = "a"};
  EXPECT_EQ(preview(path), "U1.A⟦2.⟧|");
  consumer.options.columns.text = "text";
  expectRefusal(path, "one form only");
}

TEST_F(RecordsTest, UnusedKeysAreNamedAlsoFromTheCache) {
  const std::string path = write("a.jsonl", R"({"id": 1, "label": 0, "text": ")" + std::string(70'000, 'a') + "\"}");
  for (const char *how : {"tokenizing", "cached tokens"}) {
    load(path);
    EXPECT_NE(notes.find("warning: the key 'label' is not used"), notes.npos);
    EXPECT_NE(notes.find("passing over the keys 'id'"), notes.npos);
    EXPECT_TRUE(wasNoted(how));
  }
  consumer.options.trainsOnAll = true;
  load(path);
  EXPECT_TRUE(wasNoted("tokenizing"));
}

TEST_F(RecordsTest, CompressedFilesAreUnpacked) {
  // {"text":"ab"} and a newline.
  const std::string gzip = bytesOf<uint8_t>({31,  139, 8,  0,  0,  0,   0,   0, 2, 3,   171, 86, 42, 73, 173, 40, 81,
                                             178, 82,  74, 76, 82, 170, 229, 2, 0, 193, 254, 4,  96, 14, 0,   0,  0});
  const std::string zstd = bytesOf<uint8_t>({40,  181, 47, 253, 4,  88, 113, 0,   0,  123, 34,  116, 101, 120,
                                             116, 34,  58, 34,  97, 98, 34,  125, 10, 130, 230, 224, 51});
  for (const auto &[name, packed] : {std::pair("a.jsonl.gz", gzip), {"a.jsonl.zst", zstd}, {"unnamed", zstd}}) {
    EXPECT_EQ(preview(name, packed + packed), "a⟦b$⟧|a⟦b$⟧|");
    expectRefusal(write(name, packed.substr(0, packed.size() - 2)), "truncated");
  }
  expectRefusal(write("a.jsonl.gz", gzip.substr(0, 12) + "x" + gzip.substr(13)), "damaged");
  expectRefusal(write("a.bin.gz", gzip), "unpack the file first");
}

TEST_F(RecordsTest, FilesAreJoined) {
  const std::string first = write("1.jsonl", R"({"text": "ab"})"), second = write("2.csv", "text\ncd\n");
  write("README.md", "About the data");
  for (const std::string &path : {folder.path, first + "," + second, folder / "[12]*"})
    EXPECT_EQ(preview(path), "a⟦b$⟧|c⟦d$⟧|");
  EXPECT_TRUE(wasNoted("passing over 'README.md'"));
  EXPECT_EQ(preview(write("3.txt", "ab") + "," + write("4.txt", "cd")), "a⟦b$cd⟧|");
  expectRefusal(folder.path, "the same kind of data");
}

TEST_F(RecordsTest, OtherFormatsAreNamed) {
  expectRefusal(write("a.arrow", std::string("ARROW1\0\0", 8)), "Arrow");
  expectRefusal(write("a.bin", "\x93NUMPY\x01x"), "NumPy");
  expectRefusal(write("a.xlsx", "PK\x03\x04"), "spreadsheet");
  load(write("a.txt", "prompt\tcompletion\na\tb\n"));
  EXPECT_TRUE(wasNoted("looks like a table"));
}

TEST_F(RecordsTest, EachFormOfConversationGoesThroughTheTemplate) {
  const std::string question = R"({"role": "user", "content": "q"})",
                    answer = R"({"role": "assistant", "content": "a"})";
  const std::string path = write(
      "a.jsonl",
      joined(R"({"prompt": "q", "text": null, "messages": [)", question, ",", answer, "]}\n",
             R"({"system": "s", "conversations": [{"from": "human", "value": "q"}, {"from": "gpt", "value": "a"}]})",
             "\n", R"({"instruction": "q", "input": "i", "output": "a"})", "\n", R"({"prompt": [)", question, ",",
             answer, ",", question, R"(], "completion": [)", answer, "]}"));
  EXPECT_EQ(preview(path), "Uq.A⟦a.⟧|Ss.Uq.A⟦a.⟧|Uq\n\ni.A⟦a.⟧|Uq.Aa.Uq.A⟦a.⟧|");
  EXPECT_EQ(must(readPrompts(path, consumer))[0], (Row{'U', 'q', '.', 'A'}));
  EXPECT_EQ(must(readPrompts(write("b.csv", "prompt\nab\n"), consumer)), (std::vector<Row>{{'a', 'b'}}));
  consumer.options.trainsOnAll = true;
  EXPECT_TRUE(preview(path).starts_with("U⟦q.Aa.⟧|"));
}

TEST_F(RecordsTest, ALongConversationIsSplitAndCounted) {
  const std::string turn = R"({"role": "user", "content": "q"}, {"role": "assistant", "content": "a"})";
  const LoadedData data = load(write("a.jsonl", R"({"messages": [)" + turn + "," + turn + "]}"));
  EXPECT_EQ(all(*data.main, "input_ids"),
            (std::vector<Row>{{'U', 'q', '.', 'A'}, {'a', '.', 'U', 'q'}, {'q', '.', 'A', 'a'}}));
  EXPECT_EQ(all(*data.main, "labels"),
            (std::vector<Row>{{kNo, kNo, kNo, 'a'}, {'.', kNo, kNo, kNo}, {kNo, kNo, 'a', '.'}}));
  EXPECT_EQ(data.mainDescription, "1 record (12 tokens, 4 trained, 1 record cut)");
}

TEST_F(RecordsTest, ConversationsThatCannotTrainAreRefused) {
  const std::string path =
      write("a.jsonl", R"({"messages": [{"role": "user", "content": "q"}, {"role": "bot", "content": "a"}]})");
  expectRefusal(path, "no record has a token to predict");
  EXPECT_TRUE(wasNoted("some messages have 'bot'"));
  consumer.tokenizer.config.chatTemplates["default"] = "{{ raise_exception('No bots.') }}";
  expectRefusal(path, "a.jsonl:1: the chat template refuses the conversation: No bots.");
  consumer.tokenizer.config.chatTemplates.clear();
  expectRefusal(path, "a.jsonl:1: the model has no chat template");
}

TEST_F(RecordsTest, ShortRecordsShareARowIfTheModelKeepsThemApart) {
  const std::string path = write("a.csv", "prompt,completion\na,b\nc,de\nf,g\n");
  EXPECT_EQ(load(path).main->size(), 3U);
  consumer.inputs.push_back({step::kRecordStarts, ElementType::I32, {1, 4}});
  consumer.options.keepsOrder = true;
  const LoadedData data = load(path);
  EXPECT_EQ(fill(*data.main, 0), (Rows{{"input_ids", {'a', 'b', 'f', 'g'}},
                                       {"labels", {'b', kEndToken, 'g', kEndToken}},
                                       {step::kRecordStarts, {0, 0, 2, 2}}}));
  EXPECT_EQ(data.main->measure(0).labels, 4U);
  EXPECT_NE(data.mainDescription.find("packed into 2 rows, 87.5% full"), std::string::npos);
  consumer.options.packs = false;
  EXPECT_EQ(load(path).main->size(), 3U);
}

TEST(Packing, FillsRowsAndTakesEachItemOnce) {
  std::vector<uint32_t> lengths(2000);
  for (size_t i = 0; i < lengths.size(); ++i)
    lengths[i] = 30 + randomBits(0, i) % 571;
  const Packing packing = packIntoRows(lengths, 2048, false);
  for (size_t row = 0; row + 1 < packing.rowStarts.size(); ++row)
    EXPECT_LE(std::accumulate(packing.items.begin() + packing.rowStarts[row],
                              packing.items.begin() + packing.rowStarts[row + 1], 0U,
                              [&](uint32_t sum, size_t item) { return sum + lengths[item]; }),
              2048U);
  std::vector<size_t> indices(lengths.size());
  std::iota(indices.begin(), indices.end(), 0);
  EXPECT_TRUE(std::ranges::is_permutation(packing.items, indices));
  EXPECT_GT(std::accumulate(lengths.begin(), lengths.end(), 0.0) / (2048 * (packing.rowStarts.size() - 1)), 0.97);
}

} // namespace
} // namespace hlx::data
