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

// For the operands of an inner loop. Veltkamp's splitting rounds a number below 1e33 in fewer instructions.
bfloat16_t toModerateBF16(float x) {
  precise float high = fma(x, -65536.0, x * 65537.0);
  return bfloat16_t(high);
}

vec4 unpackBF16(uvec2 words) { return uintBitsToFloat((words.xxyy << uvec4(16, 0, 16, 0)) & 0xffff0000u); }

uvec2 packBF16(vec4 vector) {
  uvec4 bits = floatBitsToUint(nearestBF16(vector));
  return bits.xz >> 16 | bits.yw;
}
