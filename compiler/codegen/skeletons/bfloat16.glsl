BUFFERS(BF16, bfloat16_t, bf16vec4, 2)

uvec2 packBF16(vec4 quad) {
  uvec4 bits = floatBitsToUint(vec4(bf16vec4(quad)));
  return bits.xz >> 16 | bits.yw & 0xffff0000u;
}
