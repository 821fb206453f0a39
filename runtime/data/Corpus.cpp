#include "runtime/data/Corpus.h"

#include "runtime/data/CorpusImage.h"
#include "runtime/data/JsonRecord.h"
#include "runtime/data/TextReader.h"
#include "runtime/support/Checksum.h"
#include "runtime/support/Lists.h"
#include "runtime/support/System.h"
#include "runtime/support/Text.h"
#include "runtime/support/Utf8.h"

#include <cinttypes>

namespace hlx::data {
namespace {

constexpr size_t kSmallestCachedFile = 64 << 10;
/// Part of each cache file's name. Raise it when the image or the ids of a text change.
constexpr int kCacheVersion = 2;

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
  CorpusTokenizer(const SharedBytes &contents, const std::string &name, TextFormat format,
                  const PlanTokenizer &encoding)
      : contents(contents), name(name), format(format), encoding(encoding), tokenizer(*encoding.tokenizer) {}

  std::string cacheFileName() const {
    std::string key =
        joined(kCacheVersion, " ", static_cast<int>(format), " ", encoding.checksum, " ",
               commaSeparated(encoding.endTokens, [](int32_t id) { return joined(id); }), " ", contents.bytes.size());
    return formatted("%016" PRIx64 "%016" PRIx64 ".tokens", checksum(contents.bytes), checksum(key));
  }

  Status writeImage(CorpusImageWriter::Sink sink) const {
    CorpusImageWriter image(std::move(sink), std::max(tokenizer.vocabularySize(),
                                                      encoding.endTokens.empty() ? 0 : encoding.endTokens.front() + 1));
    EncodedText encoded;
    HLX_TRY(format == TextFormat::Plain ? addRunningText(encoded, image) : addRecords(encoded, image));
    return image.finish(encoded.droppedBytes);
  }

private:
  Status addRunningText(EncodedText &encoded, CorpusImageWriter &image) const {
    std::string text, before;
    std::vector<int32_t> &ids = encoded.ids;
    for (TextReader reader(contents.text(), name); !reader.atEnd(); ids.clear()) {
      size_t searched = text.size();
      HLX_TRY(reader.readPiece(text));
      size_t cut = reader.atEnd() ? text.size() : lastWordBoundary(text, searched);
      if (Status status = tokenizer.encode({std::string_view(text).substr(0, cut), before}, encoded); !status.ok())
        return Status::error(printable(name), ": ", status.message());
      HLX_TRY(image.addTokens(ids));
      if (cut > 0)
        before = text.substr(0, cut);
      text.erase(0, cut);
    }
    return {};
  }

  Status addRecords(EncodedText &encoded, CorpusImageWriter &image) const {
    std::string text;
    uint64_t lineNumber = 0;
    for (TextReader reader(contents.text(), name); !reader.atEnd();) {
      size_t searched = text.size(), begin = 0;
      HLX_TRY(reader.readPiece(text));
      if (reader.atEnd())
        text += '\n';
      for (size_t end = text.find('\n', searched); end != text.npos; begin = end + 1, end = text.find('\n', begin)) {
        ++lineNumber;
        std::string_view line = std::string_view(text).substr(begin, end - begin);
        if (line.find_first_not_of(" \t") == line.npos)
          continue;
        Result<uint64_t> promptTokens = encodeRecord(line, encoded);
        if (!promptTokens.ok())
          return Status::error(printable(name), ":", lineNumber, ": ", promptTokens.status().message());
        HLX_TRY(image.addTokens(encoded.ids));
        image.endRecord(*promptTokens);
      }
      text.erase(0, begin);
    }
    return {};
  }

  /// Returns how many of the ids are the prompt.
  Result<uint64_t> encodeRecord(std::string_view line, EncodedText &encoded) const {
    HLX_ASSIGN(JsonRecord record, parseJsonRecord(line));
    HLX_ASSIGN(EncodedText start, tokenizer.encodeStart(record.prompt.empty() ? record.text : record.prompt));
    std::vector<int32_t> &ids = encoded.ids = std::move(start.ids);
    encoded.droppedBytes += start.droppedBytes;
    const uint64_t promptTokens = record.prompt.empty() ? tokenizer.prefix().size() : ids.size();
    if (!record.prompt.empty())
      HLX_TRY(tokenizer.encode({record.text, record.prompt}, encoded));
    encoding.endRecord(ids, promptTokens);
    return promptTokens;
  }

  const SharedBytes &contents;
  const std::string &name;
  TextFormat format;
  const PlanTokenizer &encoding;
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
                              const PlanTokenizer &encoding, const Notify &notify) {
  if (format == TextFormat::Plain && encoding.checksum == 0 && TextReader::isPlain(contents.text())) {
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
