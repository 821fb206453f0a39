BUFFERS(BF16, bfloat16_t, bf16vec4, 2)

// A conversion to bf16 may truncate, as NVIDIA's does, which shrinks every tensor by 0.3%. So values are rounded first:
// half of the last place is added, in floating point so that infinities and NaN stay what they are.
#define NEAREST_BF16(type) \
  type nearestBF16(type x) { \
    type halfPlaceAdded = fma(uintBitsToFloat(floatBitsToUint(x) & 0xff800000u), type(1.0 / 256.0), x); \
    return uintBitsToFloat(floatBitsToUint(halfPlaceAdded) & 0xffff0000u); \
  }
NEAREST_BF16(float)
NEAREST_BF16(vec4)

bfloat16_t toBF16(float x) { return bfloat16_t(nearestBF16(x)); }
bf16vec4 toBF16(vec4 vector) { return bf16vec4(nearestBF16(vector)); }

// For the operands of an inner loop, which must have been multiplied by BF16_GAIN. That makes up for the truncation on
// average: a number is then off by at most 0.72 of the last place, and one that fits bf16 stays exact.
const float BF16_GAIN = 1.0 + 1.0 / (512.0 * 0.693147181);
uint truncateToBF16(vec2 pair) { return floatBitsToUint(pair.x) >> 16 | floatBitsToUint(pair.y) & 0xffff0000u; }

vec4 unpackBF16(uvec2 words) { return uintBitsToFloat((words.xxyy << uvec4(16, 0, 16, 0)) & 0xffff0000u); }

uvec2 packBF16(vec4 vector) {
  uvec4 bits = floatBitsToUint(nearestBF16(vector));
  return bits.xz >> 16 | bits.yw;
}
