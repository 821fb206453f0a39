#include "runtime/tensor/Blocks.h"

#include "runtime/tensor/Quantize.h"

#include <cstring>

namespace hlx {
namespace blocks {
namespace {

struct Line {
  float scale, offset = 0;
};

/// values[i] = scale * level(codes[i]) - offset, with the line of the group that holds i.
template <int GroupLength, size_t Count>
void expand(const std::array<uint8_t, Count> &codes, auto level, auto lineOf, float *__restrict values) {
  for (size_t first = 0; first < Count; first += GroupLength) {
    Line line = lineOf(int(first / GroupLength));
    for (size_t i = 0; i < GroupLength; ++i)
      values[first + i] = line.scale * float(level(codes[first + i])) - line.offset;
  }
}

template <int Zero>
constexpr auto kAround = [](uint8_t code) { return code - Zero; };
constexpr auto kSigned = [](uint8_t code) { return int8_t(code); };
constexpr auto kCurved = [](uint8_t code) { return kCurvedLevels[code]; };

auto oneLine(Float16 scale, float offset = 0) {
  return [line = Line{scale.toFloat(), offset}](int) { return line; };
}

auto linesOf(Float16 scale, Float16 offset, const GroupFactors &groups) {
  return [&groups, scale = scale.toFloat(), offset = offset.toFloat()](int group) {
    return Line{scale * float(groups.scale(group)), offset * float(groups.offset(group))};
  };
}

auto linesAround32(Float16 scale, auto codes) {
  return [codes, scale = scale.toFloat()](int group) { return Line{scale * float(codes[group] - 32)}; };
}

void decode(const Q8_0 &block, float *values) {
  expand<32>(std::bit_cast<Codes<32>>(block.levels), kSigned, oneLine(block.scale), values);
}

void decode(const Q4_0 &block, float *values) {
  expand<32>(block.low.read(), kAround<8>, oneLine(block.scale), values);
}

void decode(const Q4_1 &block, float *values) {
  expand<32>(block.low.read(), kAround<0>, oneLine(block.scale, -block.minimum.toFloat()), values);
}

void decode(const Q5_0 &block, float *values) {
  expand<32>(block.high.read(4, block.low.read()), kAround<16>, oneLine(block.scale), values);
}

void decode(const Q5_1 &block, float *values) {
  expand<32>(block.high.read(4, block.low.read()), kAround<0>, oneLine(block.scale, -block.minimum.toFloat()), values);
}

void decode(const IQ4_NL &block, float *values) { expand<32>(block.low.read(), kCurved, oneLine(block.scale), values); }

void decode(const IQ4_XS &block, float *values) {
  Codes<8> scales = block.scalesHigh.read(4, block.scalesLow.read());
  expand<32>(block.low.read(), kCurved, linesAround32(block.scale, scales), values);
}

void decode(const Q2_K &block, float *values) {
  auto lineOf = [&, scale = block.scale.toFloat(), offset = block.offset.toFloat()](int group) {
    return Line{scale * float(block.groups[group] & 15), offset * float(block.groups[group] >> 4)};
  };
  expand<16>(block.low.read(), kAround<0>, lineOf, values);
}

void decode(const Q3_K &block, float *values) {
  Codes<16> scales = block.scalesHigh.read(4, block.scalesLow.read());
  expand<16>(block.high.read(2, block.low.read()), kAround<4>, linesAround32(block.scale, scales), values);
}

void decode(const Q4_K &block, float *values) {
  expand<32>(block.low.read(), kAround<0>, linesOf(block.scale, block.offset, block.groups), values);
}

void decode(const Q5_K &block, float *values) {
  expand<32>(block.high.read(4, block.low.read()), kAround<0>, linesOf(block.scale, block.offset, block.groups),
             values);
}

void decode(const Q6_K &block, float *values) {
  auto lineOf = [&, scale = block.scale.toFloat()](int group) { return Line{scale * float(block.scales[group])}; };
  expand<16>(block.high.read(4, block.low.read()), kAround<32>, lineOf, values);
}

template <typename Block, size_t Length>
void decodeAll(const std::byte *blocks, size_t count, float *values) {
  for (size_t index = 0; index < count / Length; ++index) {
    Block block;
    std::memcpy(&block, blocks + index * sizeof block, sizeof block);
    decode(block, values + index * Length);
  }
}

template <typename Block, size_t Length>
void encodeAll(const float *values, size_t count, std::byte *blocks) {
  for (size_t first = 0; first < count; first += kLongBlock) {
    size_t size = std::min<size_t>(kLongBlock, count - first);
    Stretch padded{};
    std::copy_n(values + first, size, padded.begin());
    Block encoded[kLongBlock / Length];
    quantize(padded, encoded);
    std::memcpy(blocks + first / Length * sizeof(Block), encoded, size / Length * sizeof(Block));
  }
}

template <typename Block, size_t Length>
constexpr BlockFormat kReadOnly = {Length, sizeof(Block), decodeAll<Block, Length>, nullptr};
template <typename Block, size_t Length>
constexpr BlockFormat kWritable = {Length, sizeof(Block), decodeAll<Block, Length>, encodeAll<Block, Length>};

/// In the order of ElementType.
constexpr BlockFormat kFormats[] = {
    kWritable<Q8_0, kShortBlock>, kWritable<Q6_K, kLongBlock>,    kWritable<Q5_K, kLongBlock>,
    kWritable<Q4_K, kLongBlock>,  kWritable<Q4_0, kShortBlock>,   kReadOnly<Q2_K, kLongBlock>,
    kReadOnly<Q3_K, kLongBlock>,  kReadOnly<Q4_1, kShortBlock>,   kReadOnly<Q5_0, kShortBlock>,
    kReadOnly<Q5_1, kShortBlock>, kReadOnly<IQ4_NL, kShortBlock>, kReadOnly<IQ4_XS, kLongBlock>,
};
static_assert(std::size(kFormats) == size_t(ElementType::MAX) - size_t(ElementType::Bool));

} // namespace
} // namespace blocks

const BlockFormat &blockFormat(ElementType type) { return blocks::kFormats[size_t(type) - size_t(ElementType::Q8_0)]; }

} // namespace hlx
