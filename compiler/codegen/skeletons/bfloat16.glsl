BUFFERS(BF16, bfloat16_t, bf16vec4, 2)

uvec2 packBF16(vec4 quad) {
  uvec4 bits = uvec4(bfloat16BitsToUintEXT(bf16vec4(quad)));
  return bits.xz | bits.yw << 16;
}
