// Each group's line (value = scale * level - offset) is searched for: round the values to the levels of several trial
// lines, fit the best line through each rounding by weighted least squares, and keep the closest. In a long block the
// scales are then rounded to integers, and a second search picks among the neighbouring integers.
//
// Four groups are searched side by side, one in each lane of a vector. No sum crosses lanes, so every machine gives the
// same bytes.
#include "runtime/tensor/Quantize.h"

namespace hlx::blocks {
namespace {

constexpr int kLanes = 4;
using Lanes = float __attribute__((vector_size(kLanes * sizeof(float))));

/// Trial lines for each group.
constexpr int kTrials = 12;

Lanes splat(float value) { return Lanes{} + value; }
Lanes smaller(Lanes a, Lanes b) { return a < b ? a : b; }
Lanes larger(Lanes a, Lanes b) { return a > b ? a : b; }
Lanes magnitude(Lanes a) { return larger(a, -a); }
/// Zero where the divisor is too small to matter to any f16 scale.
Lanes divided(Lanes a, Lanes b) { return magnitude(b) > splat(1e-30F) ? a / b : Lanes{}; }

/// The integers that a level or a group's scale may be.
struct Range {
  float lowest, highest;

  Lanes nearest(Lanes value) const {
    // The last place of this number is one, so adding it makes the hardware round.
    constexpr float kRounder = 0x1.8p23F;
    return (smaller(larger(value, splat(lowest)), splat(highest)) + kRounder) - kRounder;
  }
};

struct Lines {
  Lanes scale{}, offset{};
};

/// The best lines offered so far.
struct Best {
  Lines lines;
  Lanes error = splat(INFINITY);

  void offer(Lines other, Lanes otherError) {
    auto isBetter = otherError < error;
    lines = {isBetter ? other.scale : lines.scale, isBetter ? other.offset : lines.offset};
    error = isBetter ? otherError : error;
  }
};

/// Four consecutive groups of `Length` values.
template <int Length>
class Groups {
public:
  Groups() = default;
  Groups(const float *first, Range levels) : levels(levels) {
    Lanes meanMagnitude{};
    for (int i = 0; i < Length; ++i) {
      values[i] = Lanes{first[i], first[Length + i], first[2 * Length + i], first[3 * Length + i]};
      meanMagnitude += magnitude(values[i]) * (1.F / Length);
      lowest = smaller(lowest, values[i]);
      highest = larger(highest, values[i]);
    }
    // A model depends more on its large weights, which a plain least-squares fit would clip.
    for (int i = 0; i < Length; ++i)
      importance[i] = meanMagnitude + magnitude(values[i]);
  }

  /// Lines through zero. The value of largest magnitude goes near the lowest level, the furthest from zero.
  Lines fitScale() const {
    Lanes peak = -lowest > highest ? lowest : highest;
    float furthest = levels.lowest - 0.9F, nearest = levels.lowest * 0.87F;
    Best best;
    for (int trial = 0; trial < kTrials; ++trial) {
      Sums sums = sumsAt(divided(splat(std::lerp(furthest, nearest, float(trial) / (kTrials - 1))), peak), Lanes{});
      Lanes scale = divided(sums.levelValue, sums.levelLevel);
      best.offer({scale}, -scale * sums.levelValue);
    }
    return best.lines;
  }

  /// Lines whose offset is not negative.
  Lines fitScaleAndOffset() const {
    Lanes total{}, totalValue{};
    for (int i = 0; i < Length; ++i) {
      total += importance[i];
      totalValue += importance[i] * values[i];
    }
    Lanes meanValue = divided(totalValue, total);
    Best best;
    // Each end of the values' range is put on the last level, or a little beyond or before it.
    for (float below : {-0.35F, 0.F, 0.35F}) {
      for (float above : {-0.6F, -0.2F, 0.2F, 0.6F}) {
        Lanes inverseScale = divided(splat(levels.highest + below + above), highest - lowest);
        Sums sums = sumsAt(inverseScale, -lowest * inverseScale - below);
        Lanes meanLevel = divided(sums.level, total);
        Lanes scale = divided(sums.levelValue - sums.level * meanValue, sums.levelLevel - sums.level * meanLevel);
        Lanes offset = scale * meanLevel - meanValue;
        auto isStorable = (offset >= Lanes{}) & (scale >= Lanes{});
        scale = isStorable ? scale : divided(sums.levelValue, sums.levelLevel);
        offset = isStorable ? offset : Lanes{};
        // The squared error, less the part that no line changes.
        best.offer({scale, offset}, offset * totalValue - scale * sums.levelValue);
      }
    }
    return best.lines;
  }

  Lanes errorOf(Lines lines) const {
    Lanes inverseScale = divided(splat(1), lines.scale), error{};
    for (int i = 0; i < Length; ++i) {
      Lanes shifted = values[i] + lines.offset;
      Lanes miss = levels.nearest(shifted * inverseScale) * lines.scale - shifted;
      error += importance[i] * miss * miss;
    }
    return error;
  }

  /// A code is a level plus `zero`.
  void writeCodes(Lines lines, int zero, uint8_t *codes) const {
    Lanes inverseScale = divided(splat(1), lines.scale);
    for (int i = 0; i < Length; ++i) {
      Lanes level = levels.nearest((values[i] + lines.offset) * inverseScale);
      for (int lane = 0; lane < kLanes; ++lane)
        codes[lane * Length + i] = uint8_t(int(level[lane]) + zero);
    }
  }

private:
  /// Weighted by importance.
  struct Sums {
    Lanes level{}, levelLevel{}, levelValue{};
  };

  Sums sumsAt(Lanes inverseScale, Lanes levelOfZero) const {
    Sums sums;
    for (int i = 0; i < Length; ++i) {
      Lanes level = levels.nearest(values[i] * inverseScale + levelOfZero), weighted = importance[i] * level;
      sums.level += weighted;
      sums.levelLevel += weighted * level;
      sums.levelValue += weighted * values[i];
    }
    return sums;
  }

  Range levels{};
  Lanes values[Length], importance[Length];
  /// They enclose zero too.
  Lanes lowest{}, highest{};
};

/// Eight short blocks. `store` takes a block's index, scale and codes.
void quantizeShortBlocks(const Stretch &values, Range levels, int zero, auto store) {
  for (size_t first = 0; first < kLongBlock / kShortBlock; first += kLanes) {
    Groups<kShortBlock> groups(&values[first * kShortBlock], levels);
    Lines lines = groups.fitScale();
    for (int lane = 0; lane < kLanes; ++lane)
      lines.scale[lane] = Float16::from(float(lines.scale[lane])).toFloat();
    std::array<uint8_t, size_t{kLanes} * kShortBlock> codes;
    groups.writeCodes(lines, zero, codes.data());
    auto byBlock = std::bit_cast<std::array<Codes<kShortBlock>, kLanes>>(codes);
    for (int lane = 0; lane < kLanes; ++lane)
      store(first + lane, Float16::from(float(lines.scale[lane])), byBlock[lane]);
  }
}

/// What a format with long blocks can store.
struct LongFormat {
  Range levels, scales, offsets;
  /// How far the second search looks to each side of a rounded scale and offset.
  int scaleReach, offsetReach;
};

template <int GroupLength>
struct LongBlock {
  Float16 scale, offset;
  /// A negative scale is in two's complement.
  Codes<kLongBlock / GroupLength> scales, offsets;
  Codes<kLongBlock> codes;
};

/// The f16 unit that makes `peak` the integer `count`. It rounds away from zero, so that even a subnormal one reaches.
Float16 unitFor(float peak, float count) {
  float exact = count == 0 ? 0 : peak / count;
  Float16 unit = Float16::from(exact);
  unit.bits += std::fabs(unit.toFloat()) < std::fabs(exact) ? 1 : 0;
  return unit;
}

template <int GroupLength>
LongBlock<GroupLength> quantizeLongBlock(const Stretch &values, const LongFormat &format) {
  constexpr size_t kPartLength = size_t{kLanes} * GroupLength, kParts = kLongBlock / kPartLength;
  Groups<GroupLength> parts[kParts];
  Lines fits[kParts];
  float peakScale = 0, peakOffset = 0;
  for (size_t part = 0; part < kParts; ++part) {
    parts[part] = {&values[part * kPartLength], format.levels};
    fits[part] = format.offsets.highest > 0 ? parts[part].fitScaleAndOffset() : parts[part].fitScale();
    for (int lane = 0; lane < kLanes; ++lane) {
      if (std::fabs(fits[part].scale[lane]) > std::fabs(peakScale))
        peakScale = fits[part].scale[lane];
      peakOffset = std::max(peakOffset, float(fits[part].offset[lane]));
    }
  }

  LongBlock<GroupLength> block{
      unitFor(peakScale, format.scales.lowest < 0 ? format.scales.lowest : format.scales.highest),
      unitFor(peakOffset, format.offsets.highest)};
  Lines units{splat(block.scale.toFloat()), splat(block.offset.toFloat())};
  auto inUnits = [&](Lines counts) { return Lines{counts.scale * units.scale, counts.offset * units.offset}; };
  for (size_t part = 0; part < kParts; ++part) {
    Lines exact{divided(fits[part].scale, units.scale), divided(fits[part].offset, units.offset)};
    Best best;
    for (int scaleStep = -format.scaleReach; scaleStep <= format.scaleReach; ++scaleStep) {
      for (int offsetStep = -format.offsetReach; offsetStep <= format.offsetReach; ++offsetStep) {
        Lines counts{format.scales.nearest(exact.scale + float(scaleStep)),
                     format.offsets.nearest(exact.offset + float(offsetStep))};
        best.offer(counts, parts[part].errorOf(inUnits(counts)));
      }
    }
    for (int lane = 0; lane < kLanes; ++lane) {
      block.scales[part * kLanes + lane] = uint8_t(int(best.lines.scale[lane]));
      block.offsets[part * kLanes + lane] = uint8_t(int(best.lines.offset[lane]));
    }
    parts[part].writeCodes(inUnits(best.lines), -int(format.levels.lowest), &block.codes[part * kPartLength]);
  }
  return block;
}

} // namespace

void quantize(const Stretch &values, Q8_0 (&blocks)[8]) {
  // -128 is left out, because llama.cpp's products negate levels.
  quantizeShortBlocks(values, {-127, 127}, 0, [&](size_t index, Float16 scale, const Codes<32> &codes) {
    blocks[index].scale = scale;
    std::ranges::copy(codes, blocks[index].levels);
  });
}

void quantize(const Stretch &values, Q4_0 (&blocks)[8]) {
  quantizeShortBlocks(values, {-8, 7}, 8, [&](size_t index, Float16 scale, const Codes<32> &codes) {
    blocks[index] = {scale, decltype(Q4_0::low)::of(codes)};
  });
}

void quantize(const Stretch &values, Q6_K (&blocks)[1]) {
  LongBlock<16> block = quantizeLongBlock<16>(values, {{-32, 31}, {-128, 127}, {0, 0}, 3, 0});
  blocks[0] = {decltype(Q6_K::low)::of(block.codes), decltype(Q6_K::high)::of(block.codes, 4), {}, block.scale};
  std::ranges::copy(block.scales, blocks[0].scales);
}

void quantize(const Stretch &values, Q5_K (&blocks)[1]) {
  LongBlock<32> block = quantizeLongBlock<32>(values, {{0, 31}, {0, 63}, {0, 63}, 1, 1});
  blocks[0] = {block.scale, block.offset, GroupFactors::of(block.scales, block.offsets),
               decltype(Q5_K::high)::of(block.codes, 4), decltype(Q5_K::low)::of(block.codes)};
}

void quantize(const Stretch &values, Q4_K (&blocks)[1]) {
  LongBlock<32> block = quantizeLongBlock<32>(values, {{0, 15}, {0, 63}, {0, 63}, 1, 1});
  blocks[0] = {block.scale, block.offset, GroupFactors::of(block.scales, block.offsets),
               decltype(Q4_K::low)::of(block.codes)};
}

} // namespace hlx::blocks
