#include "runtime/support/RandomBits.h"
#include "runtime/text/Tokenizer.h"
#include "runtime/text/learning/LearnTokenizer.h"
#include "test/support/Expect.h"

namespace hlx {
namespace {

using test::must;
using Merges = std::vector<LearntMerge>;
const std::vector<std::string> kSpecial = {"<|end|>"};

WordCounts count(const std::vector<std::string> &texts) {
  WordCounter counter(kSpecial);
  for (const std::string &text : texts)
    must(counter.add(text));
  return must(std::move(counter).finish());
}

TEST(Learning, CountsWordsButNotSpecialTokens) {
  EXPECT_EQ(count({"a b<|end|>a", "a b!"}), (WordCounts{{"a", 3}, {" b", 2}, {"!", 1}}));
}

TEST(Learning, MergesTheMostFrequentPairUntilNoneIsLeft) {
  EXPECT_EQ(must(learnMerges({{"abc", 2}, {"bc", 1}, {"ad", 2}}, 9)), (Merges{{"b", "c"}, {"a", "d"}, {"a", "bc"}}));
  EXPECT_EQ(must(learnMerges({{"aaaaa", 1}}, 9)), (Merges{{"a", "a"}, {"aa", "a"}, {"aa", "aaa"}}));
}

TEST(Learning, GivesATokenizerThatMakesEachLearntWordOneToken) {
  std::string text;
  for (uint64_t i = 0; i < 3000; ++i)
    text += std::array{"a", "a", "b", "é", " c"}[randomBits(1, i) % 5];
  const WordCounts words = count({text});
  const Merges merges = must(learnMerges(words, SIZE_MAX));
  const auto tokenizer = must(parseTokenizer(writeTokenizerJson(kSpecial, merges), "t.json"));
  EXPECT_EQ(tokenizer->vocabularySize(), 257 + std::ssize(merges));
  for (const auto &[word, frequency] : words)
    EXPECT_EQ(must(tokenizer->encodeWithTemplate(word)).size(), 1U) << word;
  EXPECT_EQ(tokenizer->decode(must(tokenizer->encodeWithTemplate("other\n😀<|end|>"))), "other\n😀");
}

} // namespace
} // namespace hlx
