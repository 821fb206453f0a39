// The decoders of frozen weights. decode_NAME(tensor, vector) gives the elements 4 * vector to 4 * vector + 3. They read
// only 32-bit words, so any device can run them. runtime/tensor/BlockLayouts.h has each block's fields.

// Devices may flush an f16 subnormal, and the scales of small weights are often one.
float fromF16(uint bits) {
  float subnormal = float(bits & 0x3ffu) * ((bits & 0x8000u) == 0u ? 1.0 : -1.0) / 16777216.0;
  return (bits & 0x7c00u) == 0u ? subnormal : unpackHalf2x16(bits).x;
}

// A block starts at an even byte, so it may start in the middle of a word.
struct Block {
  uvec2 words;
  uint firstByte;
};

Block locateBlock(uvec2 tensor, uint index, uint bytes) {
  if (bytes % 4u == 0u) return Block(advance(tensor, index, bytes), 0u);
  return Block(advance(tensor, index / 2u, 2u * bytes), index % 2u * bytes);
}

// The byte at `offset` is the lowest of the result.
uint bitsAt(Block block, uint offset) {
  uint byte = block.firstByte + offset;
  return U32In(block.words).at[byte / 4u] >> (byte % 4u * 8u);
}
float f16At(Block block, uint offset) { return fromF16(bitsAt(block, offset)); }

// Four bytes from an even offset.
uint wordAt(Block block, uint offset) {
  uint byte = block.firstByte + offset;
  uint low = U32In(block.words).at[byte / 4u], high = U32In(block.words).at[(byte + 2u) / 4u];
  return byte % 4u == 0u ? low : low >> 16 | high << 16;
}

// A plane holds `bits` bits of each code, in runs of `run` bytes.
uint byteInPlane(uint bits, uint run, uint i) { return i / run / (8u / bits) * run + i % run; }
uint shiftInPlane(uint bits, uint run, uint i) { return i / run % (8u / bits) * bits; }
uint oneCode(Block block, uint plane, uint bits, uint run, uint i) {
  return bitsAt(block, plane + byteInPlane(bits, run, i)) >> shiftInPlane(bits, run, i) & ((1u << bits) - 1u);
}
// The codes i to i + 3, one in each byte.
uint fourCodes(Block block, uint plane, uint bits, uint run, uint i) {
  uint word = wordAt(block, plane + byteInPlane(bits, run, i));
  return word >> shiftInPlane(bits, run, i) & ((1u << bits) - 1u) * 0x01010101u;
}
// The same for a plane of single bits in order. The product copies bit n to bit 8 * n.
uint fourBits(Block block, uint plane, uint i) {
  return (bitsAt(block, plane + i / 8u) >> i % 8u & 15u) * 0x00204081u & 0x01010101u;
}

uvec4 bytesOf(uint word) { return uvec4(word) >> uvec4(0, 8, 16, 24) & 255u; }
vec4 levelsOf(uint codes) { return vec4(bytesOf(codes)); }
vec4 curvedLevelsOf(uint codes) {
  const float LEVELS[16] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
  uvec4 code = bytesOf(codes);
  return vec4(LEVELS[code.x], LEVELS[code.y], LEVELS[code.z], LEVELS[code.w]);
}

// Q4_K and Q5_K start alike: two f16 factors, and six bits for the scale and for the offset of each group of 32.
vec4 applyGroupFactors(Block block, uint i, uint codes) {
  uvec4 header = U32x4In(block.words).at[0];
  uint group = i / 32u;
  uvec3 bytes = header.yzw >> (group % 4u * 8u);
  uvec2 factors = group < 4u ? bytes.xy & 63u : uvec2(bytes.z, bytes.z >> 4) & 15u | bytes.xy >> 2 & 48u;
  return fromF16(header.x) * float(factors.x) * levelsOf(codes) - fromF16(header.x >> 16) * float(factors.y);
}

// Declares the block of `length` elements in `bytes` that holds the vector, and the vector's first element in it.
#define LOCATE(length, bytes) \
  Block block = locateBlock(tensor, vector / (length / 4u), bytes); \
  uint i = vector % (length / 4u) * 4u

vec4 decode_bf16(uvec2 tensor, uint vector) {
  uvec2 words = U32x2In(advance(tensor, vector, 8u)).at[0];
  return uintBitsToFloat(uvec4(words.x << 16, words.x & 0xffff0000u, words.y << 16, words.y & 0xffff0000u));
}

vec4 decode_f16(uvec2 tensor, uint vector) {
  uvec2 words = U32x2In(advance(tensor, vector, 8u)).at[0];
  return vec4(fromF16(words.x), fromF16(words.x >> 16), fromF16(words.y), fromF16(words.y >> 16));
}

vec4 decode_q8_0(uvec2 tensor, uint vector) {
  LOCATE(32u, 34u);
  return f16At(block, 0u) * vec4(ivec4(wordAt(block, 2u + i)) << ivec4(24, 16, 8, 0) >> 24);
}

vec4 decode_q4_0(uvec2 tensor, uint vector) {
  LOCATE(32u, 18u);
  return f16At(block, 0u) * (levelsOf(fourCodes(block, 2u, 4u, 16u, i)) - 8.0);
}

vec4 decode_q4_1(uvec2 tensor, uint vector) {
  LOCATE(32u, 20u);
  return f16At(block, 0u) * levelsOf(fourCodes(block, 4u, 4u, 16u, i)) + f16At(block, 2u);
}

vec4 decode_q5_0(uvec2 tensor, uint vector) {
  LOCATE(32u, 22u);
  return f16At(block, 0u) * (levelsOf(fourCodes(block, 6u, 4u, 16u, i) | fourBits(block, 2u, i) << 4) - 16.0);
}

vec4 decode_q5_1(uvec2 tensor, uint vector) {
  LOCATE(32u, 24u);
  return f16At(block, 0u) * levelsOf(fourCodes(block, 8u, 4u, 16u, i) | fourBits(block, 4u, i) << 4) + f16At(block, 2u);
}

vec4 decode_iq4_nl(uvec2 tensor, uint vector) {
  LOCATE(32u, 18u);
  return f16At(block, 0u) * curvedLevelsOf(fourCodes(block, 2u, 4u, 16u, i));
}

vec4 decode_iq4_xs(uvec2 tensor, uint vector) {
  LOCATE(256u, 136u);
  uint scale = oneCode(block, 4u, 4u, 1u, i / 32u) | oneCode(block, 2u, 2u, 1u, i / 32u) << 4;
  return f16At(block, 0u) * (float(scale) - 32.0) * curvedLevelsOf(fourCodes(block, 8u, 4u, 16u, i));
}

vec4 decode_q2_k(uvec2 tensor, uint vector) {
  LOCATE(256u, 84u);
  uint factors = bitsAt(block, i / 16u);
  return f16At(block, 80u) * float(factors & 15u) * levelsOf(fourCodes(block, 16u, 2u, 32u, i)) -
         f16At(block, 82u) * float(factors >> 4 & 15u);
}

vec4 decode_q3_k(uvec2 tensor, uint vector) {
  LOCATE(256u, 110u);
  uint scale = oneCode(block, 96u, 4u, 8u, i / 16u) | oneCode(block, 104u, 2u, 4u, i / 16u) << 4;
  uint codes = fourCodes(block, 32u, 2u, 32u, i) | fourCodes(block, 0u, 1u, 32u, i) << 2;
  return f16At(block, 108u) * (float(scale) - 32.0) * (levelsOf(codes) - 4.0);
}

vec4 decode_q4_k(uvec2 tensor, uint vector) {
  LOCATE(256u, 144u);
  return applyGroupFactors(block, i, fourCodes(block, 16u, 4u, 32u, i));
}

vec4 decode_q5_k(uvec2 tensor, uint vector) {
  LOCATE(256u, 176u);
  return applyGroupFactors(block, i, fourCodes(block, 48u, 4u, 32u, i) | fourCodes(block, 16u, 1u, 32u, i) << 4);
}

vec4 decode_q6_k(uvec2 tensor, uint vector) {
  LOCATE(256u, 210u);
  int scale = int(bitsAt(block, 192u + i / 16u)) << 24 >> 24;
  uint codes = fourCodes(block, 0u, 4u, 64u, i) | fourCodes(block, 128u, 2u, 32u, i) << 4;
  return f16At(block, 208u) * float(scale) * (levelsOf(codes) - 32.0);
}
#undef LOCATE
