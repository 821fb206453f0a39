#include "runtime/data/Corpus.h"

#include "runtime/data/CorpusTokenizer.h"
#include "runtime/data/files/TextReader.h"
#include "runtime/support/Checksum.h"
#include "runtime/support/System.h"
#include "runtime/support/Text.h"

#include <algorithm>
#include <cinttypes>

namespace hlx::data {
namespace {

constexpr size_t kSmallestCachedFile = 64 << 10;
/// Part of each cache file's name. Raise it when the image or the ids of a text change.
constexpr int kCacheVersion = 3;

std::string cacheFileName(const DataFile &file, const RecordEncoder &encoder) {
  const std::string key = joined(kCacheVersion, " ", static_cast<int>(file.format), " ", encoder.tokens.checksum, " ",
                                 file.contents.bytes.size(), " ", file.hasRecords() ? encoder.describeSettings() : "");
  return formatted("%016" PRIx64 "%016" PRIx64 ".tokens", checksum(file.contents.bytes), checksum(key));
}

std::optional<CorpusImage> readCached(const std::string &path, const std::string &name) {
  Result<SharedBytes> file = mapFile(path);
  return file.ok() ? readCorpusImage(*file, name) : std::nullopt;
}

/// Fails on bad text. Gives nothing, with a note, if only the cache cannot be written.
Result<std::optional<CorpusImage>> throughCache(const DataFile &source, const RecordEncoder &encoder,
                                                const Notify &notify) {
  const std::string &name = source.name;
  auto uncached = [&](const std::string &cause) {
    notify(joined("the tokens of ", inQuotes(name), " are not cached: ", cause));
    return std::optional<CorpusImage>();
  };
  std::optional<std::string> folder = cacheFolder();
  if (!folder)
    return uncached("there is no cache folder; set HLX_CACHE_DIR");
  const std::string path = *folder + "/" + cacheFileName(source, encoder);
  if (std::optional<CorpusImage> image = readCached(path, name)) {
    notify(joined("using the cached tokens of ", inQuotes(name)));
    return image;
  }

  Result<AtomicFile> file = AtomicFile::create(path);
  Status written = file.status();
  if (written.ok()) {
    notify(joined("tokenizing ", inQuotes(name)));
    Status tokenized = writeCorpusImage(source, encoder,
                                        [&](std::span<const std::byte> bytes) { return written = file->write(bytes); });
    if (written.ok()) {
      HLX_TRY(tokenized);
      written = file->commit();
    }
  }
  return written.ok() ? readCached(path, name) : uncached(written.message());
}

} // namespace

std::span<const TokenRange> Corpus::trainedIn(TokenRange range) const {
  const auto first = std::ranges::upper_bound(trained, range.begin, {}, &TokenRange::end);
  return {first, std::ranges::lower_bound(first, trained.end(), range.end, {}, &TokenRange::begin)};
}

void Corpus::append(const Corpus &other) {
  const uint64_t offset = tokens.size();
  tokens.append(other.tokens);
  for (uint64_t end : other.recordEnds)
    recordEnds.push_back(offset + end);
  for (TokenRange range : other.trained)
    trained.push_back({offset + range.begin, offset + range.end});
}

Result<Corpus> tokenizeCorpus(const DataFile &file, const RecordEncoder &encoder, const Notify &notify) {
  if (!file.hasRecords() && encoder.tokens.checksum == 0 && TextReader::isPlain(file.contents.text())) {
    Corpus corpus;
    corpus.tokens.append(file.contents, ElementType::U8, file.name);
    return corpus;
  }

  std::optional<CorpusImage> image;
  if (file.contents.bytes.size() >= kSmallestCachedFile) {
    HLX_ASSIGN(image, throughCache(file, encoder, notify));
  }
  if (!image) {
    std::vector<std::byte> memory;
    HLX_TRY(writeCorpusImage(file, encoder, [&](std::span<const std::byte> bytes) {
      memory.insert(memory.end(), bytes.begin(), bytes.end());
      return Status();
    }));
    image = readCorpusImage(SharedBytes::adopt(std::move(memory)), file.name);
  }
  for (const std::string &note : image->notes)
    notify(joined(printable(file.name), ": ", note));
  return std::move(image->corpus);
}

} // namespace hlx::data
