// The bytes of each of GGUF's block formats. A block is cut into groups, and each value is stored as a small integer,
// its level:  value = scale of its group * level - offset of its group.
#pragma once

#include "runtime/tensor/SmallFloats.h"

#include <array>

namespace hlx::blocks {

template <int Count>
using Codes = std::array<uint8_t, Count>;

/// `Bits` bits of each of `Count` codes. The bytes come in runs of `Run`: the lowest bits of a run's bytes hold `Run`
/// consecutive codes, the next bits hold the next `Run` codes, and so on.
template <int Count, int Bits, int Run>
struct BitPlane {
  uint8_t bytes[Count * Bits / 8];

  /// The codes, with this plane's bits at `shift`, over the `lower` bits from another plane.
  Codes<Count> read(int shift = 0, Codes<Count> lower = {}) const {
    forEach([&](int code, int byte, int bit) { lower[code] |= (bytes[byte] >> bit & kMask) << shift; });
    return lower;
  }

  static BitPlane of(const Codes<Count> &codes, int shift = 0) {
    BitPlane plane{};
    forEach([&](int code, int byte, int bit) { plane.bytes[byte] |= (codes[code] >> shift & kMask) << bit; });
    return plane;
  }

private:
  static constexpr int kMask = (1 << Bits) - 1;
  static constexpr int kCodesPerByte = 8 / Bits;

  static void forEach(auto visit) {
    for (int part = 0; part < Count / Run; ++part)
      for (int i = 0; i < Run; ++i)
        visit(part * Run + i, part / kCodesPerByte * Run + i, part % kCodesPerByte * Bits);
  }
};

/// Six bits for the scale and six for the offset of each of eight groups. The first four groups have a byte for each;
/// the others have four bits for each in `shared`, and their top two bits above those of the first four.
struct GroupFactors {
  uint8_t scales[4], offsets[4], shared[4];

  int scale(int group) const { return group < 4 ? scales[group] & 63 : (shared[group - 4] & 15) | top(scales, group); }
  int offset(int group) const { return group < 4 ? offsets[group] & 63 : shared[group - 4] >> 4 | top(offsets, group); }

  static GroupFactors of(const Codes<8> &scales, const Codes<8> &offsets) {
    GroupFactors factors{};
    for (int i = 0; i < 4; ++i) {
      factors.scales[i] = scales[i] | (scales[i + 4] >> 4) << 6;
      factors.offsets[i] = offsets[i] | (offsets[i + 4] >> 4) << 6;
      factors.shared[i] = (scales[i + 4] & 15) | (offsets[i + 4] & 15) << 4;
    }
    return factors;
  }

private:
  static int top(const uint8_t *bytes, int group) { return (bytes[group - 4] >> 6) << 4; }
};

/// The formats that end in a digit, and IQ4_NL, have one group.
inline constexpr int kShortBlock = 32;
/// In the others, a group's scale and offset are integers times the block's `scale` and `offset`.
inline constexpr int kLongBlock = 256;

/// The levels of the two IQ4 formats, which lie closer together near zero.
inline constexpr int8_t kCurvedLevels[16] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};

// NOLINTBEGIN(readability-identifier-naming): the formats' own names.

struct Q8_0 {
  Float16 scale;
  int8_t levels[32];
};

/// level = code - 8
struct Q4_0 {
  Float16 scale;
  BitPlane<32, 4, 16> low;
};

/// level = code, offset = -minimum
struct Q4_1 {
  Float16 scale, minimum;
  BitPlane<32, 4, 16> low;
};

/// level = code - 16
struct Q5_0 {
  Float16 scale;
  BitPlane<32, 1, 1> high;
  BitPlane<32, 4, 16> low;
};

/// level = code, offset = -minimum
struct Q5_1 {
  Float16 scale, minimum;
  BitPlane<32, 1, 1> high;
  BitPlane<32, 4, 16> low;
};

/// level = kCurvedLevels[code]
struct IQ4_NL {
  Float16 scale;
  BitPlane<32, 4, 16> low;
};

/// Groups of 32. level = kCurvedLevels[code], and a group's scale is its code - 32.
struct IQ4_XS {
  Float16 scale;
  BitPlane<8, 2, 1> scalesHigh;
  BitPlane<8, 4, 1> scalesLow;
  BitPlane<256, 4, 16> low;
};

/// Groups of 16. level = code. A group's byte has its scale in the low four bits, and its offset above.
struct Q2_K {
  uint8_t groups[16];
  BitPlane<256, 2, 32> low;
  Float16 scale, offset;
};

/// Groups of 16. level = code - 4, and a group's scale is its code - 32.
struct Q3_K {
  BitPlane<256, 1, 32> high;
  BitPlane<256, 2, 32> low;
  BitPlane<16, 4, 8> scalesLow;
  BitPlane<16, 2, 4> scalesHigh;
  Float16 scale;
};

/// Groups of 32. level = code
struct Q4_K {
  Float16 scale, offset;
  GroupFactors groups;
  BitPlane<256, 4, 32> low;
};

/// Groups of 32. level = code
struct Q5_K {
  Float16 scale, offset;
  GroupFactors groups;
  BitPlane<256, 1, 32> high;
  BitPlane<256, 4, 32> low;
};

/// Groups of 16. level = code - 32
struct Q6_K {
  BitPlane<256, 4, 64> low;
  BitPlane<256, 2, 32> high;
  int8_t scales[16];
  Float16 scale;
};

// NOLINTEND(readability-identifier-naming)

} // namespace hlx::blocks
