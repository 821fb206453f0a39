#include "runtime/support/Parallel.h"
#include "runtime/text/learning/LearnTokenizer.h"
#include "runtime/text/pipeline/PreTokenizer.h"

#include <atomic>
#include <thread>

namespace hlx {
namespace {

constexpr size_t kMaxThreads = 32, kBytesPerThread = 4 << 20;

} // namespace

WordCounter::WordCounter(std::span<const std::string> tokens)
    : splitIntoWords(splitAt(*Regex::compile(kGpt2Pattern), SplitBehavior::Isolated)),
      counts(std::clamp<size_t>(std::thread::hardware_concurrency(), 1, kMaxThreads)) {
  for (const std::string &token : tokens)
    specialTokens.add({token});
}

Status WordCounter::add(std::string text) {
  waitingBytes += text.size() + sizeof(std::string);
  waiting.push_back(std::move(text));
  return waitingBytes < kBytesPerThread * counts.size() ? Status() : countWaiting();
}

Status WordCounter::countWaiting() {
  std::vector<Status> statuses(counts.size());
  std::atomic<size_t> next = 0;
  parallelFor(counts.size(), [&](size_t thread) {
    WordCounts &own = counts[thread];
    const PieceSink countWord = [&](const Piece &word) {
      const auto known = own.find(word.text);
      ++(known == own.end() ? own.emplace(word.text, 0).first : known)->second;
      return Status();
    };
    for (size_t index = next++; index < waiting.size() && statuses[thread].ok(); index = next++)
      statuses[thread] = specialTokens.split(
          {waiting[index]}, [](int32_t, const Piece &) {},
          [&](const Piece &stretch) { return splitIntoWords(stretch, countWord); });
  });
  waiting.clear();
  waitingBytes = 0;
  for (const Status &status : statuses)
    HLX_TRY(status);
  return {};
}

Result<WordCounts> WordCounter::finish() && {
  HLX_TRY(countWaiting());
  WordCounts &total = counts.front();
  for (WordCounts &part : std::span(counts).subspan(1)) {
    total.merge(part); // Leaves the words that both have.
    for (const auto &[word, count] : part)
      total[word] += count;
  }
  return std::move(total);
}

} // namespace hlx
