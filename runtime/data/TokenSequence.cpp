#include "runtime/data/TokenSequence.h"

#include "runtime/support/Text.h"

#include <algorithm>
#include <cstring>

namespace hlx::data {
namespace {

/// The start of an llm.c token file, which is padded to kLlmcHeaderBytes.
struct LlmcHeader {
  uint32_t magic;
  uint32_t version;
  uint32_t tokenCount;
};
constexpr size_t kLlmcHeaderBytes = 1024;
constexpr uint32_t kGpt2Magic = 20240520, kGpt2Version = 1;
constexpr uint32_t kLlama3Magic = 20240801, kLlama3Version = 7;

LlmcHeader headerOf(const SharedBytes &contents) {
  LlmcHeader header{};
  if (contents.bytes.size() >= sizeof header)
    std::memcpy(&header, contents.bytes.data(), sizeof header);
  return header;
}

/// Returns the largest id.
template <typename Stored>
uint64_t widen(const std::byte *source, std::span<int32_t> ids) {
  Stored largest = 0;
  for (size_t i = 0; i < ids.size(); ++i) {
    Stored id = 0;
    std::memcpy(&id, source + i * sizeof id, sizeof id);
    ids[i] = static_cast<int32_t>(id);
    largest = std::max(largest, id);
  }
  return largest;
}

/// Wider ids show in their upper 16-bit parts. Of 64 bits, the upper two are zero. Of 32 bits, the upper one is zero,
/// or for a large vocabulary so much smaller than the lower one as no text's every second token is.
ElementType typeOfBareIds(const SharedBytes &contents) {
  constexpr size_t kSampledParts = 1 << 20, kPartsToTellByRatio = 128;
  constexpr uint16_t kLargestUpperPart = 63, kLeastRatio = 256;
  std::vector<uint16_t> parts(std::min(contents.bytes.size() / 2, kSampledParts));
  std::ranges::copy(contents.bytes.first(2 * parts.size()), reinterpret_cast<std::byte *>(parts.data()));
  uint16_t largest[4] = {};
  for (size_t i = 0; i < parts.size(); ++i)
    largest[i % 4] = std::max(largest[i % 4], parts[i]);
  const uint16_t lower = std::max(largest[0], largest[2]), upper = std::max(largest[1], largest[3]);
  if (contents.bytes.size() % 4 != 0 || parts.size() < 4 || upper > kLargestUpperPart || lower <= kLeastRatio * upper ||
      (upper > 0 && parts.size() < kPartsToTellByRatio))
    return ElementType::U16;
  const bool hasEmptyHalves = parts.size() >= 8 && largest[2] == 0 && largest[3] == 0;
  return contents.bytes.size() % 8 == 0 && hasEmptyHalves ? ElementType::U64 : ElementType::U32;
}

bool looksLikeText(std::string_view bytes) {
  constexpr size_t kSampledBytes = 256;
  return bytes.size() >= kSampledBytes && std::ranges::all_of(bytes.substr(0, kSampledBytes), [](char byte) {
           return (byte >= ' ' && byte <= '~') || byte == '\n' || byte == '\r' || byte == '\t';
         });
}

} // namespace

void TokenSequence::append(SharedBytes tokens, ElementType type, std::string name) {
  uint64_t count = tokens.bytes.size() / elementBytes(type);
  if (count > 0)
    blocks.push_back({std::move(tokens), type, std::move(name), total});
  total += count;
}

void TokenSequence::append(const TokenSequence &other) {
  for (const Block &block : other.blocks)
    append(block.tokens, block.type, block.name);
}

bool TokenSequence::hasLlmcHeader(const SharedBytes &contents) {
  uint32_t magic = headerOf(contents).magic;
  return magic == kGpt2Magic || magic == kLlama3Magic;
}

Status TokenSequence::appendTokenFile(const SharedBytes &contents, const std::string &name, const Notify &notify) {
  const size_t size = contents.bytes.size();
  if (!hasLlmcHeader(contents)) {
    if (looksLikeText(contents.text()))
      return Status::error(printable(name),
                           ": the file holds text or 8-bit ids, not 16-bit ids; to read it as text, name it .txt");
    if (size % 2 != 0)
      return Status::error(printable(name), ": a token file holds 16-bit ids, but its size of ", size, " bytes is odd");
    const ElementType type = typeOfBareIds(contents);
    if (type != ElementType::U16)
      notify(
          joined(printable(name), ": reading ", 8 * elementBytes(type), "-bit ids, since their upper bytes are empty"));
    append(contents, type, name);
    return {};
  }
  LlmcHeader header = headerOf(contents);
  if (header.version != (header.magic == kGpt2Magic ? kGpt2Version : kLlama3Version))
    return Status::error(printable(name), ": version ", header.version, " of llm.c's token format is not supported");
  ElementType type = header.magic == kGpt2Magic ? ElementType::U16 : ElementType::U32;
  uint64_t tokenBytes = uint64_t{header.tokenCount} * elementBytes(type);
  if (size != kLlmcHeaderBytes + tokenBytes)
    return Status::error(printable(name), ": the file is truncated or damaged: its header promises ", header.tokenCount,
                         " tokens, or ", kLlmcHeaderBytes + tokenBytes, " bytes, but it has ", size);
  append(contents.slice(kLlmcHeaderBytes, tokenBytes), type, name);
  return {};
}

Status TokenSequence::read(uint64_t offset, std::span<int32_t> ids, int64_t limit) const {
  while (!ids.empty()) {
    const Block &block = *std::prev(std::ranges::upper_bound(blocks, offset, {}, &Block::first));
    const size_t width = elementBytes(block.type), start = offset - block.first;
    std::span<int32_t> part = ids.first(std::min(ids.size(), block.tokens.bytes.size() / width - start));
    auto *convert = width == 1   ? widen<uint8_t>
                    : width == 2 ? widen<uint16_t>
                    : width == 4 ? widen<uint32_t>
                                 : widen<uint64_t>;
    const std::byte *source = block.tokens.bytes.data() + start * width;
    if (convert(source, part) >= static_cast<uint64_t>(limit))
      for (size_t i = 0;; ++i)
        if (const uint64_t id = convert(source + i * width, part.first(1)); id >= static_cast<uint64_t>(limit))
          return Status::error(printable(block.name), ": the token ", id, " at position ", start + i,
                               " is out of range: the model's vocabulary has ", limit,
                               " ids; does the tokenizer belong to the model?");
    ids = ids.subspan(part.size());
    offset += part.size();
  }
  return {};
}

} // namespace hlx::data
