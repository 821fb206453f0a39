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
uint32_t widen(const std::byte *source, std::span<int32_t> ids) {
  Stored largest = 0;
  for (size_t i = 0; i < ids.size(); ++i) {
    Stored id = 0;
    std::memcpy(&id, source + i * sizeof id, sizeof id);
    ids[i] = static_cast<int32_t>(id);
    largest = std::max(largest, id);
  }
  return largest;
}

} // namespace

void TokenSequence::append(SharedBytes tokens, ElementType type, std::string name) {
  uint64_t count = tokens.bytes.size() / elementBytes(type);
  if (count > 0)
    blocks.push_back({std::move(tokens), type, std::move(name), total});
  total += count;
}

bool TokenSequence::hasLlmcHeader(const SharedBytes &contents) {
  uint32_t magic = headerOf(contents).magic;
  return magic == kGpt2Magic || magic == kLlama3Magic;
}

Status TokenSequence::appendTokenFile(const SharedBytes &contents, const std::string &name) {
  const size_t size = contents.bytes.size();
  if (!hasLlmcHeader(contents)) {
    if (size % 2 != 0)
      return Status::error(printable(name), ": a token file holds 16-bit ids, but its size of ", size, " bytes is odd");
    append(contents, ElementType::U16, name);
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
    auto *convert = width == 1 ? widen<uint8_t> : width == 2 ? widen<uint16_t> : widen<uint32_t>;
    if (convert(block.tokens.bytes.data() + start * width, part) >= limit) {
      auto bad = std::ranges::find_if(part, [&](uint32_t id) { return id >= limit; });
      return Status::error(printable(block.name), ": the token ", static_cast<uint32_t>(*bad), " at position ",
                           start + (bad - part.begin()), " is out of range: the model's vocabulary has ", limit,
                           " ids; does the tokenizer belong to the model?");
    }
    ids = ids.subspan(part.size());
    offset += part.size();
  }
  return {};
}

} // namespace hlx::data
