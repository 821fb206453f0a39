#include "runtime/data/CorpusTokenizer.h"

#include "runtime/data/Preference.h"
#include "runtime/data/files/RecordFiles.h"
#include "runtime/data/files/RunningText.h"
#include "runtime/support/Lists.h"
#include "runtime/support/Parallel.h"
#include "runtime/support/Text.h"

#include <algorithm>
#include <atomic>
#include <thread>

namespace hlx::data {
namespace {

constexpr size_t kMaxThreads = 32;
/// So much is read for each thread before they all start. A small record counts as more than its bytes.
constexpr size_t kBytesPerThread = 1 << 20, kOverheadOfARecord = 256;
/// Of keys that are passed over, and of unusual roles.
constexpr size_t kMostNames = 32;
/// Enough of the text before a piece to hold any added token.
constexpr size_t kBytesBeforeAPiece = 1024;

/// A record, or a piece of running text, and what becomes of it.
struct Job {
  RawRecord record;
  std::string piece, before;

  Status status;
  /// A record of preferences gives two.
  std::vector<EncodedText> encoded;
  std::vector<std::string> otherKeys, unusualRoles;
};

/// A template writes any role as it is, so a misspelt `assistant` would silently go untrained.
std::vector<std::string> unusualRolesOf(const Conversation &conversation) {
  constexpr std::string_view kUsual[] = {"system", "developer", "user",    "assistant",
                                         "model",  "tool",      "ipython", "function"};
  std::vector<std::string> roles;
  for (const jinja::Value &message : conversation.messages)
    if (const std::string_view role = message.find("role")->view(); !std::ranges::count(kUsual, role))
      roles.emplace_back(role);
  return roles;
}

void addNew(const std::vector<std::string> &names, std::vector<std::string> &known) {
  for (const std::string &name : names)
    if (known.size() < kMostNames && !std::ranges::count(known, name))
      known.push_back(name);
}

class CorpusTokenizer {
public:
  CorpusTokenizer(const DataFile &file, const RecordEncoder &encoder, CorpusImageWriter::Sink sink)
      : file(file), encoder(encoder), image(std::move(sink), idCount(encoder.tokens)),
        tokenizers(std::clamp<size_t>(std::thread::hardware_concurrency(), 1, kMaxThreads)) {
    for (std::unique_ptr<Tokenizer> &tokenizer : tokenizers)
      tokenizer = encoder.tokens.tokenizer->clone();
  }

  Status run() {
    const Status read = file.hasRecords() ? addRecords() : addRunningText();
    // A fault in a record that was waiting comes before the reader's.
    HLX_TRY(finishJobs());
    HLX_TRY(read);
    for (std::string &note : describeOtherKeys(otherKeys))
      notes.push_back(std::move(note));
    if (!unusualRoles.empty() && !encoder.options.trainsOnAll)
      notes.push_back("warning: only the role 'assistant' is trained, and some messages have " +
                      commaSeparated(unusualRoles, inQuotes));
    if (droppedBytes > 0)
      notes.push_back(describeCount(droppedBytes) + " bytes are left out, since the tokenizer has no token for them");
    return image.finish(notes);
  }

private:
  static int32_t idCount(const PlanTokenizer &tokens) {
    return std::max(tokens.tokenizer->vocabularySize(), tokens.endTokens.empty() ? 0 : tokens.endTokens.front() + 1);
  }

  Status addRecords() {
    return readRecords(
        file, encoder.options.columns, [&](const std::string &note) { notes.push_back(note); },
        [&](RawRecord record) { return add({.record = std::move(record)}); });
  }

  Status addRunningText() {
    std::string before;
    return readRunningText(file, [&](std::string piece) {
      std::string end = piece.substr(piece.size() - std::min(piece.size(), kBytesBeforeAPiece));
      return add({.piece = std::move(piece), .before = std::exchange(before, std::move(end))});
    });
  }

  Status add(Job job) {
    waitingBytes += job.record.bytes + job.piece.size() + kOverheadOfARecord;
    jobs.push_back(std::move(job));
    return waitingBytes < kBytesPerThread * tokenizers.size() ? Status() : finishJobs();
  }

  Status encode(Job &job, const Tokenizer &tokenizer) const {
    if (!file.hasRecords())
      return tokenizer.encode({job.piece, job.before}, job.encoded.emplace_back());
    HLX_ASSIGN(const jinja::Value fields, job.record.fields());
    if (!encoder.options.hasPreferences) {
      HLX_ASSIGN(const Record record, readRecord(fields, encoder.options.columns));
      return encodeRecord(record, tokenizer, job);
    }
    HLX_ASSIGN(const auto pair, readPreference(fields, encoder.options.columns));
    for (const Record &record : pair) {
      HLX_TRY(encodeRecord(record, tokenizer, job));
      if (!std::ranges::count(job.encoded.back().marks, 1))
        return Status::error("the ", job.encoded.size() == 1 ? "chosen" : "rejected", " answer has no token to score");
    }
    return {};
  }

  Status encodeRecord(const Record &record, const Tokenizer &tokenizer, Job &job) const {
    HLX_ASSIGN(job.encoded.emplace_back(), encoder.encode(record, tokenizer));
    addNew(record.otherKeys, job.otherKeys);
    if (record.conversation)
      addNew(unusualRolesOf(*record.conversation), job.unusualRoles);
    return {};
  }

  Status finishJobs() {
    std::vector<Job> batch = std::exchange(jobs, {});
    waitingBytes = 0;
    // Jobs are taken in order, so all before the first that fails are done.
    std::atomic<size_t> next = 0;
    parallelFor(std::min(tokenizers.size(), batch.size()), [&](size_t thread) {
      for (size_t index = next++; index < batch.size(); index = next++)
        if (batch[index].status = encode(batch[index], *tokenizers[thread]); !batch[index].status.ok())
          next = batch.size();
    });

    for (const Job &job : batch) {
      if (!job.status.ok())
        return Status::error(printable(file.name), file.hasRecords() ? joined(":", job.record.line) : "", ": ",
                             job.status.message());
      for (const EncodedText &text : job.encoded) {
        HLX_TRY(file.hasRecords() ? image.addRecord(text.ids, text.marks) : image.addTokens(text.ids));
        droppedBytes += text.droppedBytes;
      }
      addNew(job.otherKeys, otherKeys);
      addNew(job.unusualRoles, unusualRoles);
    }
    return {};
  }

  const DataFile &file;
  const RecordEncoder &encoder;
  CorpusImageWriter image;
  /// One for each thread.
  std::vector<std::unique_ptr<Tokenizer>> tokenizers;
  std::vector<Job> jobs;
  size_t waitingBytes = 0;

  uint64_t droppedBytes = 0;
  std::vector<std::string> otherKeys, unusualRoles, notes;
};

} // namespace

Status writeCorpusImage(const DataFile &file, const RecordEncoder &encoder, CorpusImageWriter::Sink sink) {
  return CorpusTokenizer(file, encoder, std::move(sink)).run();
}

} // namespace hlx::data
