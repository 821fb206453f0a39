#include "runtime/data/CountWords.h"
#include "runtime/support/System.h"
#include "runtime/support/Text.h"
#include "runtime/support/Utf8.h"
#include "runtime/text/models/ByteAlphabet.h"

#include <CLI/CLI.hpp>

namespace hlx {
namespace {

constexpr int kFailure = 1, kWrongUsage = 2;
constexpr size_t kByteTokens = 256, kMaxVocabulary = 1 << 22;

struct Options {
  std::vector<std::string> files;
  std::string output;
  size_t vocabulary = 0;
  std::vector<std::string> specialTokens = {"<|endoftext|>"};
  data::Columns columns;
};

void printNote(const std::string &note) { std::fprintf(stderr, "%s\n", note.c_str()); }

Status checkSpecialTokens(const std::vector<std::string> &tokens) {
  for (const std::string &token : tokens) {
    // The vocabulary writes other tokens in the byte alphabet, and a special one must not look like any of them.
    const std::string asBytes = unescapeBytes(token).value_or(token);
    if (token.size() < 2 || asBytes != token || utf8::findInvalid(token) || std::ranges::count(tokens, token) > 1)
      return Status::error("--special ", inQuotes(token),
                           " is given twice, or may be an ordinary token; give a name such as <|end|>");
  }
  return {};
}

Status train(const Options &options) {
  HLX_TRY(checkSpecialTokens(options.specialTokens));
  const size_t fixed = kByteTokens + options.specialTokens.size();
  if (options.vocabulary < fixed)
    return Status::error("--vocabulary must be at least ", fixed, ", for the bytes and the special tokens");
  protectInputFiles();
  HLX_TRY(AtomicFile::create(options.output).status()); // Fails before the work, not after it.

  WordCounter counter(options.specialTokens);
  for (const std::string &path : options.files)
    HLX_TRY(data::countWords(path, options.columns, printNote, counter));
  HLX_ASSIGN(const WordCounts words, std::move(counter).finish());
  if (words.empty())
    return Status::error("the data is empty");
  HLX_ASSIGN(const std::vector<LearntMerge> merges, learnMerges(words, options.vocabulary - fixed));
  HLX_TRY(writeFile(options.output, writeTokenizerJson(options.specialTokens, merges)));

  if (fixed + merges.size() < options.vocabulary)
    printNote("warning: the data is too small for the vocabulary: each of its words is one token already");
  printNote(joined("wrote ", inQuotes(options.output), ": ", describeCount(fixed + merges.size()), " tokens, from ",
                   describeCount(words.size()), " different words"));
  return {};
}

int fail(int exitStatus, const std::string &message) {
  printNote("hlx-tokenizer: error: " + message);
  return exitStatus;
}

int run(int argc, char **argv) {
  CLI::App app("Makes tokenizers for hlxc --tokenizer.", "hlx-tokenizer");
  app.set_version_flag("--version", "hlx-tokenizer " HLX_VERSION);
  app.require_subcommand(1);
  Options options;
  CLI::App &command = *app.add_subcommand("train", "Learn a byte-level BPE, and write it as a tokenizer.json");
  command.add_option("FILE", options.files, "Text or records, as for hlx-run --data")->required();
  command.add_option("--vocabulary", options.vocabulary, "The number of tokens, with the bytes and the special ones")
      ->type_name("N")
      ->check(CLI::Range(kByteTokens, kMaxVocabulary))
      ->required();
  command.add_option("-o,--output", options.output, "The file to write")->type_name("FILE")->required();
  command.add_option("--special", options.specialTokens, "A special token; may be repeated (default: <|endoftext|>)")
      ->type_name("TEXT")
      ->allow_extra_args(false);
  command.add_option("--text-column", options.columns.text, "The key or column to read as `text`")->type_name("NAME");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success &request) {
    return app.exit(request);
  } catch (const CLI::ParseError &error) {
    return fail(kWrongUsage, printable(error.what()) + "; see hlx-tokenizer train --help");
  }
  const Status status = train(options);
  return status.ok() ? 0 : fail(kFailure, status.message());
}

} // namespace
} // namespace hlx

int main(int argc, char **argv) {
  hlx::ignoreWriteSignals();
  try {
    return hlx::run(argc, argv);
  } catch (const std::bad_alloc &) {
    return hlx::fail(hlx::kFailure, "out of host memory");
  } catch (const std::exception &error) {
    return hlx::fail(hlx::kFailure, error.what());
  }
}
