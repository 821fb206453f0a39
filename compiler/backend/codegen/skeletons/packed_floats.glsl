// FP8 E4M3 has the bit pattern of an f16 that is 256 times smaller, without its top exponent bit.
vec4 unpackF8(uint word) {
  uvec4 bytes = uvec4(word) >> uvec4(0, 8, 16, 24);
  uvec4 halves = (bytes & 0x80u) << 8 | (bytes & 0x7fu) << 7;
  // Devices may flush an f16 subnormal, so those are scaled as integers.
  vec4 small = vec4(bytes & 7u) * mix(vec4(1.0 / 512.0), vec4(-1.0 / 512.0), bvec4(bytes & 0x80u));
  vec4 normal = 256.0 * vec4(unpackHalf2x16(halves.x | halves.y << 16), unpackHalf2x16(halves.z | halves.w << 16));
  return mix(small, normal, bvec4(bytes & 0x78u));
}

// Rounds to nearest even, and saturates at 448.
uint packF8(float value) {
  float magnitude = min(abs(value), 448.0);
  uint bits = floatBitsToUint(magnitude);
  uint normal = ((bits + 0x7ffffu + (bits >> 20 & 1u)) >> 20) - (120u << 3);
  return floatBitsToUint(value) >> 31 << 7 | (magnitude < 1.0 / 64.0 ? uint(hlx_round(magnitude * 512.0)) : normal);
}

uint packF8(vec4 vector) {
  return packF8(vector.x) | packF8(vector.y) << 8 | packF8(vector.z) << 16 | packF8(vector.w) << 24;
}
