// Floating-point formats narrower than f32. Encoding rounds to nearest even.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

namespace hlx {

/// A sign bit, an exponent and a mantissa. Without infinities (E4M3) only the pattern of all ones is NaN, and values
/// that are too large saturate.
template <typename Storage, int ExponentBits, int MantissaBits, bool HasInfinity>
struct SmallFloat {
  Storage bits;

  static SmallFloat from(float value) {
    auto wide = std::bit_cast<uint32_t>(value);
    uint32_t sign = wide >> 31 ? kSign : 0;
    uint32_t magnitude = wide & 0x7fffffff;
    if (magnitude > 0x7f800000)
      return {Storage(sign | (kSign - 1))};
    if (magnitude < kRebias + (1U << 23)) {
      // Adding a number whose last place is our smallest subnormal makes the hardware round.
      constexpr uint32_t kAligner = kRebias + ((kDropped + 1) << 23);
      float sum = std::bit_cast<float>(magnitude) + std::bit_cast<float>(kAligner);
      return {Storage(sign | (std::bit_cast<uint32_t>(sum) - kAligner))};
    }
    uint32_t rounded = (magnitude - kRebias + (1U << (kDropped - 1)) - 1 + (magnitude >> kDropped & 1)) >> kDropped;
    return {Storage(sign | std::min(rounded, HasInfinity ? kTopExponent : kSign - 2))};
  }

  /// Rounds once: the step through f32 keeps a sticky bit, so it cannot create a tie.
  static SmallFloat from(double value) {
    auto narrow = float(value);
    auto wide = std::bit_cast<uint32_t>(narrow);
    if (std::isfinite(narrow) && narrow != value && !(wide & 1))
      wide += std::fabs(value) > std::fabs(narrow) ? 1 : -1;
    return from(std::bit_cast<float>(wide));
  }

  float toFloat() const {
    uint32_t magnitude = bits & (kSign - 1);
    float value;
    if (magnitude >= (HasInfinity ? kTopExponent : kSign - 1))
      value = magnitude == kTopExponent ? INFINITY : std::numeric_limits<float>::quiet_NaN();
    else if (magnitude >> MantissaBits || kRebias == 0)
      value = std::bit_cast<float>((magnitude << kDropped) + kRebias);
    else
      value = float(magnitude) * std::bit_cast<float>(kRebias - ((MantissaBits - 1) << 23));
    return std::bit_cast<float>(std::bit_cast<uint32_t>(value) | (bits & kSign ? 1U << 31 : 0));
  }

private:
  static constexpr uint32_t kSign = 1U << (ExponentBits + MantissaBits);
  static constexpr uint32_t kTopExponent = ((1U << ExponentBits) - 1) << MantissaBits;
  static constexpr uint32_t kDropped = 23 - MantissaBits;
  /// The difference of the exponent biases, at its place in an f32.
  static constexpr uint32_t kRebias = (128U - (1U << (ExponentBits - 1))) << 23;
};

using Float16 = SmallFloat<uint16_t, 5, 10, true>;
using BFloat16 = SmallFloat<uint16_t, 8, 7, true>;
/// The largest value is 448.
using Float8 = SmallFloat<uint8_t, 4, 3, false>;

} // namespace hlx
