#include "runtime/data/Corpus.h"

#include "runtime/data/CorpusImage.h"
#include "runtime/data/JsonRecord.h"
#include "runtime/data/TextReader.h"
#include "runtime/support/Checksum.h"
#include "runtime/support/System.h"
#include "runtime/support/Text.h"
#include "runtime/support/Utf8.h"

#include <cinttypes>

namespace hlx::data {
namespace {

constexpr size_t kSmallestCachedFile = 64 << 10;
/// Part of each cache file's name. Raise it when the image or the ids of a text change.
constexpr int kCacheVersion = 1;

/// The last place after `from` where text can be cut without changing its tokens, or zero: before a space that follows
/// a character that is no space. Byte-level tokenizers start a word there.
size_t lastWordBoundary(std::string_view text, size_t from) {
  for (size_t space = text.size(); space-- > from;)
    if (space > 0 && text[space] == ' ')
      // A '>' or ']' may end an added token that swallows the space.
      if (char32_t before = utf8::lastCharacter(text.substr(0, space)).code;
          !utf8::isSpace(before) && before != '>' && before != ']')
        return space;
  return 0;
}

class CorpusTokenizer {
public:
  CorpusTokenizer(const SharedBytes &contents, const std::string &name, TextFormat format, const TextEncoding &encoding)
      : contents(contents), name(name), format(format), encoding(encoding), tokenizer(*encoding.tokenizer) {}

  std::string cacheFileName() const {
    std::string key = joined(kCacheVersion, " ", static_cast<int>(format), " ", encoding.tokenizerChecksum, " ",
                             encoding.endToken, " ", contents.bytes.size());
    return formatted("%016" PRIx64 "%016" PRIx64 ".tokens", checksum(contents.bytes), checksum(key));
  }

  Status writeImage(CorpusImageWriter::Sink sink) const {
    const uint64_t droppedBefore = tokenizer.droppedBytes();
    CorpusImageWriter image(std::move(sink), std::max(tokenizer.vocabularySize(), encoding.endToken + 1));
    HLX_TRY(format == TextFormat::Plain ? addRunningText(image) : addRecords(image));
    return image.finish(tokenizer.droppedBytes() - droppedBefore);
  }

private:
  Status addRunningText(CorpusImageWriter &image) const {
    std::string text;
    std::vector<int32_t> ids;
    for (TextReader reader(contents.text(), name); !reader.atEnd(); ids.clear()) {
      size_t searched = text.size();
      HLX_TRY(reader.readPiece(text));
      size_t cut = reader.atEnd() ? text.size() : lastWordBoundary(text, searched);
      if (Status status = tokenizer.encode(std::string_view(text).substr(0, cut), ids); !status.ok())
        return Status::error(printable(name), ": ", status.message());
      HLX_TRY(image.addTokens(ids));
      text.erase(0, cut);
    }
    return {};
  }

  Status addRecords(CorpusImageWriter &image) const {
    std::string text;
    uint64_t lineNumber = 0;
    for (TextReader reader(contents.text(), name); !reader.atEnd();) {
      size_t searched = text.size(), begin = 0;
      HLX_TRY(reader.readPiece(text));
      if (reader.atEnd())
        text += '\n';
      for (size_t end = text.find('\n', searched); end != text.npos; begin = end + 1, end = text.find('\n', begin)) {
        ++lineNumber;
        std::vector<int32_t> ids;
        std::string_view line = std::string_view(text).substr(begin, end - begin);
        if (line.find_first_not_of(" \t") == line.npos)
          continue;
        Result<uint64_t> promptTokens = encodeRecord(line, ids);
        if (!promptTokens.ok())
          return Status::error(printable(name), ":", lineNumber, ": ", promptTokens.status().message());
        HLX_TRY(image.addTokens(ids));
        image.endRecord(*promptTokens);
      }
      text.erase(0, begin);
    }
    return {};
  }

  /// Returns how many of the ids are the prompt.
  Result<uint64_t> encodeRecord(std::string_view line, std::vector<int32_t> &ids) const {
    HLX_ASSIGN(JsonRecord record, parseJsonRecord(line));
    ids.assign(tokenizer.prefix().begin(), tokenizer.prefix().end());
    HLX_TRY(tokenizer.encode(record.prompt, ids));
    uint64_t promptTokens = ids.size();
    HLX_TRY(tokenizer.encode(record.text, ids));
    ids.insert(ids.end(), tokenizer.suffix().begin(), tokenizer.suffix().end());
    if (tokenizer.suffix().empty() && encoding.endToken >= 0 && (ids.empty() || ids.back() != encoding.endToken))
      ids.push_back(encoding.endToken);
    return promptTokens;
  }

  const SharedBytes &contents;
  const std::string &name;
  TextFormat format;
  const TextEncoding &encoding;
  const Tokenizer &tokenizer;
};

std::optional<CorpusImage> readCached(const std::string &path, const std::string &name) {
  Result<SharedBytes> file = mapFile(path);
  return file.ok() ? readCorpusImage(*file, name) : std::nullopt;
}

/// Fails on bad text. Gives nothing, with a note, if only the cache cannot be written.
Result<std::optional<CorpusImage>> throughCache(const CorpusTokenizer &source, const std::string &name,
                                                const Notify &notify) {
  auto uncached = [&](const std::string &cause) {
    notify(joined("the tokens of ", inQuotes(name), " are not cached: ", cause));
    return std::optional<CorpusImage>();
  };
  std::optional<std::string> folder = cacheFolder();
  if (!folder)
    return uncached("there is no cache folder; set HLX_CACHE_DIR");
  const std::string path = *folder + "/" + source.cacheFileName();
  if (std::optional<CorpusImage> image = readCached(path, name)) {
    notify(joined("using the cached tokens of ", inQuotes(name)));
    return image;
  }

  Result<AtomicFile> file = AtomicFile::create(path);
  Status written = file.status();
  if (written.ok()) {
    notify(joined("tokenizing ", inQuotes(name)));
    Status tokenized =
        source.writeImage([&](std::span<const std::byte> bytes) { return written = file->write(bytes); });
    if (written.ok()) {
      HLX_TRY(tokenized);
      written = file->commit();
    }
  }
  return written.ok() ? readCached(path, name) : uncached(written.message());
}

} // namespace

Result<Corpus> tokenizeCorpus(const SharedBytes &contents, const std::string &name, TextFormat format,
                              const TextEncoding &encoding, const Notify &notify) {
  if (format == TextFormat::Plain && encoding.tokenizerChecksum == 0 && TextReader::isPlain(contents.text())) {
    Corpus corpus;
    corpus.tokens.append(contents, ElementType::U8, name);
    return corpus;
  }

  const CorpusTokenizer source(contents, name, format, encoding);
  std::optional<CorpusImage> image;
  if (contents.bytes.size() >= kSmallestCachedFile) {
    HLX_ASSIGN(image, throughCache(source, name, notify));
  }
  if (!image) {
    std::vector<std::byte> memory;
    HLX_TRY(source.writeImage([&](std::span<const std::byte> bytes) {
      memory.insert(memory.end(), bytes.begin(), bytes.end());
      return Status();
    }));
    image = readCorpusImage(SharedBytes::adopt(std::move(memory)), name);
  }
  if (image->droppedBytes > 0)
    notify(joined(printable(name), ": ", describeCount(image->droppedBytes),
                  " bytes are left out, since the tokenizer has no token for them"));
  return std::move(image->corpus);
}

} // namespace hlx::data
