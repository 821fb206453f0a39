#include "runtime/support/Utf8.h"
#include "runtime/text/PlanTokenizer.h"
#include "test/support/Expect.h"

namespace hlx {
namespace {

using Ids = std::vector<int32_t>;

/// "Ġ" is a space, "Ã©" the bytes of a composed é, and "Ìģ" those of a combining acute accent.
struct TokenizerFile {
  std::string model = R"("type": "BPE")";
  std::string merges = R"("b c", "a b", "Ġ a", "a a", "1 2")";
  std::string preTokenizer = R"({"type": "ByteLevel", "add_prefix_space": false})";
  std::string normalizer = "null";
  std::string postProcessor = "null";
  std::string added = R"({"id": 20, "content": "<|endoftext|>", "special": true})";

  std::string json() const {
    return joined(R"({"model": {)", model, R"(, "merges": [)", merges,
                  R"(], "vocab": {"a": 0, "b": 1, "c": 2, "Ġ": 3, "bc": 4, "ab": 5, "Ġa": 6, "aa": 7, "1": 8, "2": 9,
                  "12": 10, "abc": 11, "Ã": 12, "©": 13, "e": 14, "Ì": 15, "ģ": 16, "?": 17}}, "pre_tokenizer": )",
                  preTokenizer, R"(, "normalizer": )", normalizer, R"(, "post_processor": )", postProcessor,
                  R"(, "added_tokens": [)", added, "]}");
  }
  std::unique_ptr<Tokenizer> load() const { return test::must(parseTokenizer(json(), "t.json")); }
  Ids encode(std::string_view text) const { return test::must(load()->encodeWithTemplate(text)); }
};

std::string beforeByteLevel(const std::string &stage) {
  return R"({"type": "Sequence", "pretokenizers": [)" + stage + R"(, {"type": "ByteLevel", "use_regex": false}]})";
}

void expectRefusal(const std::string &json, const std::string &cause) {
  auto tokenizer = parseTokenizer(json, "t.json");
  EXPECT_TRUE(test::failsWith(tokenizer, "t.json: "));
  EXPECT_TRUE(test::failsWith(tokenizer, cause));
}

TEST(ByteTokenizer, MapsBytesAndHidesSpecialTokens) {
  auto tokenizer = makeByteTokenizer();
  EXPECT_EQ(*tokenizer->encodeWithTemplate("aé"), (Ids{97, 0xC3, 0xA9}));
  EXPECT_EQ(tokenizer->decode(Ids{97, kEndToken, 0xC3, 0xA9, 999}), "aé");
  EXPECT_EQ(tokenizer->vocabularySize(), 260);
}

TEST(BytePairs, MergesByRankAndThenFromTheLeft) {
  TokenizerFile file;
  EXPECT_EQ(file.encode("abc"), (Ids{0, 4}));
  EXPECT_EQ(file.encode("aaa"), (Ids{7, 0}));
  EXPECT_EQ(file.encode("ab a  a"), (Ids{5, 6, 3, 6}));
  file.merges = R"(["a", "b"], ["b", "c"])";
  EXPECT_EQ(file.encode("abc"), (Ids{5, 2}));
}

TEST(BytePairs, TakesAVeryLongWord) { EXPECT_EQ(TokenizerFile().encode(std::string(200'000, 'a')), Ids(100'000, 7)); }

TEST(BytePairs, TakesAVeryLongRunOfSpacesOrOfMarks) {
  EXPECT_EQ(TokenizerFile().encode(std::string(1'000'000, ' ')), Ids(1'000'000, 3));
  std::string marks = "e";
  for (int i = 0; i < 100'000; ++i)
    marks += "\u0301\u0323";
  // The dots below come first. One joins the letter, and the vocabulary has only the first byte of the others.
  EXPECT_EQ(TokenizerFile{.normalizer = R"({"type": "NFC"})"}.encode(marks).size(), 99'999U + 2 * 100'000);
}

TEST(BytePairs, CanTakeWholeWordsWithoutMerging) {
  EXPECT_EQ(TokenizerFile{.model = R"("ignore_merges": true)"}.encode("abc"), Ids{11});
}

TEST(BytePairs, CountsOrReplacesBytesWithoutAToken) {
  const EncodedText encoded = test::must(TokenizerFile().load()->encodeStart("xxc xxc xxc"));
  EXPECT_EQ(encoded.ids, (Ids{2, 3, 2, 3, 2}));
  EXPECT_EQ(encoded.droppedBytes, 6U);
  EXPECT_EQ(TokenizerFile{.model = R"("unk_token": "?")"}.encode("xxc"), (Ids{17, 17, 2}));
  EXPECT_EQ(TokenizerFile{.model = R"("unk_token": "?", "fuse_unk": true)"}.encode("xxc"), (Ids{17, 2}));
}

TEST(BytePairs, SplitsBeforeMerging) {
  EXPECT_EQ(TokenizerFile().encode("12"), Ids{10});
  auto split = [](const std::string &stage) { return TokenizerFile{.preTokenizer = beforeByteLevel(stage)}; };
  EXPECT_EQ(split(R"({"type": "Digits", "individual_digits": true})").encode("12"), (Ids{8, 9}));
  EXPECT_EQ(split(R"({"type": "Split", "behavior": "Isolated", "pattern": {"Regex": "b"}})").encode("abc"),
            (Ids{0, 1, 2}));
  EXPECT_EQ(split(R"({"type": "Split", "behavior": "Removed", "pattern": {"String": "?"}})").encode("a?b"),
            (Ids{0, 1}));
  EXPECT_EQ(TokenizerFile{.preTokenizer = R"({"type": "ByteLevel", "add_prefix_space": true})"}.encode("a"), Ids{6});
}

TEST(BytePairs, NormalisesUnicode) {
  EXPECT_EQ(TokenizerFile().encode("e\u0301"), (Ids{14, 15, 16}));
  EXPECT_EQ(TokenizerFile{.normalizer = R"({"type": "NFC"})"}.encode("e\u0301"), (Ids{12, 13}));
}

TEST(BytePairs, FindsAddedTokens) {
  TokenizerFile file;
  file.added += R"(, {"id": 21, "content": "<|end"}, {"id": 22, "content": "<m>", "lstrip": true, "rstrip": true},
                   {"id": 23, "content": "cc", "single_word": true})";
  EXPECT_EQ(file.encode("a<|endoftext|><|enda"), (Ids{0, 20, 21, 0}));
  EXPECT_EQ(file.encode("a  <m> b"), (Ids{0, 22, 1}));
  EXPECT_EQ(file.encode("cc ecc"), (Ids{23, 3, 14, 2, 2}));
  EXPECT_EQ(file.load()->endToken(), 20);
  EXPECT_EQ(file.load()->vocabularySize(), 24);
  EXPECT_EQ(file.load()->decode(Ids{6, 20, 12, 13, 22}), " aé<m>");
}

TEST(BytePairs, AppliesTheTemplate) {
  TokenizerFile file{.postProcessor = R"({"type": "TemplateProcessing", "special_tokens": {"s": {"ids": [20]}},
      "single": [{"SpecialToken": {"id": "s"}}, {"Sequence": {"id": "A"}}]})"};
  EXPECT_EQ(file.encode("c"), (Ids{20, 2}));
  EXPECT_EQ(file.encode("<|endoftext|>c"), (Ids{20, 2}));
}

TEST(BytePairs, RefusesInvalidText) { EXPECT_FALSE(TokenizerFile().load()->encodeWithTemplate("a\xFF").ok()); }

/// Llama 2's kind. Ids 3 and 4 are the bytes of é.
const std::string kSentencePiece = R"({"model": {"type": "BPE", "byte_fallback": true, "fuse_unk": true,
    "unk_token": "<unk>", "merges": ["▁ a", "a b", "▁a b"], "vocab": {"<unk>": 0, "<s>": 1, "</s>": 2, "<0xC3>": 3,
    "<0xA9>": 4, "▁": 5, "a": 6, "b": 7, "▁a": 8, "ab": 9, "▁ab": 10, "\n": 11}},
  "added_tokens": [{"id": 1, "content": "<s>", "special": true}, {"id": 2, "content": "</s>", "special": true}],
  "normalizer": {"type": "Sequence", "normalizers": [{"type": "Prepend", "prepend": "▁"},
    {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]},
  "decoder": {"type": "Sequence", "decoders": [{"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
    {"type": "ByteFallback"}, {"type": "Fuse"}]}})";

PlanTokenizer load(const std::string &json, const std::string &config = "", const Ids &endTokens = {}) {
  return test::must(PlanTokenizer::parse(json, config, endTokens, "t.json"));
}
Ids encode(const PlanTokenizer &tokens, std::string_view text) {
  return test::must(tokens.tokenizer->encodeWithTemplate(text));
}

TEST(SentencePiece, SpellsInBytesWhatItLacks) {
  const PlanTokenizer tokens = load(kSentencePiece);
  EXPECT_EQ(encode(tokens, "ab é??b"), (Ids{10, 5, 3, 4, 0, 7}));
  EXPECT_EQ(tokens.tokenizer->decode(Ids{10, 5, 3, 4, 2}), " ab é");
}

TEST(SentencePiece, PutsItsSpaceWhereTheClassSays) {
  EXPECT_EQ(encode(load(kSentencePiece), "a<s>a"), (Ids{8, 1, 8}));
  EXPECT_EQ(encode(load(kSentencePiece, R"({"tokenizer_class": "LlamaTokenizer"})"), "a<s>a"), (Ids{8, 1, 6}));
}

TEST(SentencePiece, AddsNoSpaceInsideAText) {
  EncodedText encoded;
  test::must(load(kSentencePiece).tokenizer->encode({.text = "ab", .before = "b"}, encoded));
  EXPECT_EQ(encoded.ids, Ids{9});
}

TEST(SentencePiece, MarksEachTokenWithAMarkedByte) {
  EncodedText encoded;
  const std::string marks = {0, 0, 0, 1, 1, 1, 1, 1, 0};
  test::must(load(kSentencePiece).tokenizer->encode({.text = "a ab</s>b", .marks = marks}, encoded));
  EXPECT_EQ(encoded.ids, (Ids{8, 10, 2, 5, 7}));
  EXPECT_EQ(encoded.marks, (std::vector<uint8_t>{0, 1, 1, 0, 0}));
}

TEST(Unigram, TakesTheLikeliestPathAndNotTheLongestToken) {
  const PlanTokenizer tokens = load(R"({"pre_tokenizer": {"type": "Metaspace"}, "model": {"type": "Unigram",
      "unk_id": 0, "vocab": [["<unk>", 0], ["▁", -2], ["▁ab", -3], ["▁a", -2], ["bc", -2], ["c", -4]]}})");
  EXPECT_EQ(encode(tokens, "abc ab ??c"), (Ids{3, 4, 2, 1, 0, 5}));
}

TEST(WordPiece, TakesTheLongestTokenOrGivesUpOnTheWord) {
  const PlanTokenizer tokens = load(R"({"normalizer": {"type": "BertNormalizer"}, "decoder": {"type": "WordPiece"},
      "pre_tokenizer": {"type": "BertPreTokenizer"}, "model": {"type": "WordPiece", "unk_token": "[UNK]",
      "vocab": {"[UNK]": 0, "ca": 1, "caf": 2, "##e": 3, "##fe": 4, "!": 5}}})");
  EXPECT_EQ(encode(tokens, "CAFÉ! cafx"), (Ids{2, 3, 5, 0}));
  EXPECT_EQ(tokens.tokenizer->decode(Ids{2, 3, 5}), " cafe!");
}

TEST(SpecialTokens, ComeFromTheConfigurationToo) {
  EXPECT_EQ(
      encode(load(kSentencePiece, R"({"added_tokens_decoder": {"12": {"content": "<t>", "special": true}}})"), "<t>"),
      Ids{12});
  EXPECT_EQ(encode(load(kSentencePiece, R"({"added_tokens": {"<t>": 13}})"), "<t>"), Ids{13});
  EXPECT_TRUE(test::failsWith(
      PlanTokenizer::parse(kSentencePiece, R"({"added_tokens_decoder": {"2": {"content": "<t>"}}})", {}, "t.json"),
      "belongs to '</s>'"));
}

TEST(SpecialTokens, EndARecordOnceAndWithEosToken) {
  const PlanTokenizer tokens = load(kSentencePiece, R"({"eos_token": {"content": "</s>"}})", {1, 2});
  auto ended = [&](Ids ids, size_t from = 0) {
    tokens.endRecord(ids, from);
    return ids;
  };
  EXPECT_EQ(ended({6}), (Ids{6, 2}));
  EXPECT_EQ(ended({6, 1}), (Ids{6, 1}));
  EXPECT_EQ(ended({6, 2, 11}), (Ids{6, 2, 11}));
  EXPECT_EQ(ended({2, 6}), (Ids{2, 6, 2}));
  EXPECT_EQ(ended({6, 2}, 2), (Ids{6, 2, 2})); // The prompt's end is not the completion's.
}

TEST(TokenizerJson, RefusesOtherKindsByName) {
  expectRefusal(TokenizerFile{.model = R"("type": "WordLevel")"}.json(), "'WordLevel'");
  expectRefusal(TokenizerFile{.model = R"("end_of_word_suffix": "</w>")"}.json(), "end_of_word_suffix");
  expectRefusal(TokenizerFile{.preTokenizer = R"({"type": "UnicodeScripts"})"}.json(), "'UnicodeScripts'");
  expectRefusal(TokenizerFile{.normalizer = R"({"type": "Reverse"})"}.json(), "'Reverse'");
}

TEST(TokenizerJson, RefusesDamage) {
  expectRefusal(TokenizerFile{.merges = R"("c a")"}.json(), "'c' and 'a'");
  expectRefusal(TokenizerFile{.added = R"({"id": 4000000000, "content": "x"})"}.json(), "token id");
  expectRefusal(TokenizerFile{.added = R"({"id": 30})"}.json(), "content");
  expectRefusal(TokenizerFile{.preTokenizer = beforeByteLevel(R"({"type": "Split", "behavior": "Isolated",
      "pattern": {"Regex": "("}})")}
                    .json(),
                "pattern");
  expectRefusal(std::string(100'000, '[') + std::string(100'000, ']'), "no 'model'");
  const std::string whole = TokenizerFile().json();
  for (size_t size = 0; size < whole.size(); ++size)
    expectRefusal(whole.substr(0, size), "not valid JSON");
}

TEST(Utf8, RoundTripsAndFindsFaults) {
  for (char32_t code : {0x7F, 0x80, 0x7FF, 0x800, 0xFFFF, 0x10000, 0x10FFFF}) {
    std::string text = "x";
    utf8::append(text, code);
    EXPECT_EQ(static_cast<uint32_t>(utf8::lastCharacter(text).code), static_cast<uint32_t>(code));
    EXPECT_FALSE(utf8::findInvalid(text));
  }
  for (const char *fault : {"\x80", "\xC0\x80", "\xE2\x82", "\xED\xA0\x80", "\xF4\x90\x80\x80"})
    EXPECT_EQ(utf8::findInvalid(std::string("0123456789") + fault), 10U);
}

} // namespace
} // namespace hlx
