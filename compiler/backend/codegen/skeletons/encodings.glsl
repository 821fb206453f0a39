// The decoders of frozen weights. decode_NAME(tensor, run, vector) gives one of the eight vectors in a run of 32
// elements. They read only 32-bit words, so any device can run them. runtime/tensor/BlockLayouts.h has each block's
// fields. Drivers simplify little index arithmetic, so all that the vectors of a run share depends on `run` alone.

// Devices may flush an f16 subnormal, and the scales of small weights are often one.
float fromF16(uint bits) {
  float subnormal = float(bits & 0x3ffu) * ((bits & 0x8000u) == 0u ? 1.0 : -1.0) / 16777216.0;
  return (bits & 0x7c00u) == 0u ? subnormal : unpackHalf2x16(bits).x;
}

// A block starts at an even byte, so it may start in the middle of the first of its `words`.
struct Block {
  uvec2 words;
  uint bytes;
  bool isShifted;
};

Block locateBlock(uvec2 tensor, uint index, uint bytes) {
  uvec2 start = advance(tensor, index, bytes);
  if (bytes % 4u == 0u) return Block(start, bytes, false);
  return Block(uvec2(start.x & ~3u, start.y), bytes, index % 2u != 0u);
}

// The byte at `offset` is the lowest of the result.
uint bitsAt(Block block, uint offset) {
  uint byte = offset + (block.isShifted ? 2u : 0u);
  return U32In(block.words).at[byte / 4u] >> (byte % 4u * 8u);
}
float f16At(Block block, uint offset) { return fromF16(bitsAt(block, offset)); }

// The `word`th four bytes from the even offset `start`.
uint wordAt(Block block, uint start, uint word) {
  if (block.bytes % 16u == 0u) return U32x4In(block.words).at[start / 16u + word / 4u][word % 4u];
  uint low = U32In(block.words).at[start / 4u + word];
  if (block.bytes % 4u == 0u) return low;
  uint high = U32In(block.words).at[start / 4u + word + 1u], middle = low >> 16 | high << 16;
  return start % 4u == 0u ? (block.isShifted ? middle : low) : (block.isShifted ? high : middle);
}

// A plane holds `bits` bits of each code, in stretches of `stretch` bytes.
uint byteInPlane(uint bits, uint stretch, uint i) { return i / stretch / (8u / bits) * stretch + i % stretch; }
uint shiftInPlane(uint bits, uint stretch, uint i) { return i / stretch % (8u / bits) * bits; }
uint oneCode(Block block, uint plane, uint bits, uint stretch, uint i) {
  return bitsAt(block, plane + byteInPlane(bits, stretch, i)) >> shiftInPlane(bits, stretch, i) & ((1u << bits) - 1u);
}
// The codes of one vector of a run, one in each byte.
uint fourCodes(Block block, uint plane, uint bits, uint stretch, uint run, uint vector) {
  uint first = 32u * run, word = wordAt(block, plane + byteInPlane(bits, stretch, first), vector % (stretch / 4u));
  return word >> shiftInPlane(bits, stretch, stretch < 32u ? 4u * vector : first) & ((1u << bits) - 1u) * 0x01010101u;
}
// The same for a plane of single bits in order. The product copies bit n to bit 8 * n.
uint fourBits(Block block, uint plane, uint vector) {
  return (wordAt(block, plane, 0u) >> 4u * vector & 15u) * 0x00204081u & 0x01010101u;
}

uvec4 bytesOf(uint word) { return uvec4(word) >> uvec4(0, 8, 16, 24) & 255u; }
// Each byte lands on the bits of an f16 that count ones, which takes fewer instructions than converting it.
const float CODE_BASE = 1024.0;
vec4 basePlus(uint codes) {
  uvec2 halves = uvec2(codes, codes >> 8) & 0x00ff00ffu | 0x64006400u;
  return vec4(unpackHalf2x16(halves.x), unpackHalf2x16(halves.y)).xzyw;
}
vec4 levelsOf(uint codes, float codeOfZero) {
  precise vec4 levels = basePlus(codes) - (CODE_BASE + codeOfZero);
  return levels;
}
// One instruction fewer than a product with levelsOf(), and exact as well: an f16 scale and a code have 11 bits each.
vec4 scaledLevelsOf(uint codes, float codeOfZero, float scale) {
  return fma(basePlus(codes), vec4(scale), vec4(-(CODE_BASE + codeOfZero) * scale));
}
vec4 curvedLevelsOf(uint codes) {
  const float LEVELS[16] = {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113};
  uvec4 code = bytesOf(codes);
  return vec4(LEVELS[code.x], LEVELS[code.y], LEVELS[code.z], LEVELS[code.w]);
}

// Q4_K and Q5_K start alike: two f16 factors, and six bits for the scale and for the offset of each group of 32.
vec4 applyGroupFactors(Block block, uint group, uint codes) {
  uvec4 header = U32x4In(block.words).at[0];
  uvec3 bytes = header.yzw >> (group % 4u * 8u);
  uvec2 factors = mix(uvec2(bytes.z, bytes.z >> 4) & 15u | bytes.xy >> 2 & 48u, bytes.xy & 63u, bvec2(group < 4u));
  return fromF16(header.x) * float(factors.x) * levelsOf(codes, 0.0) - fromF16(header.x >> 16) * float(factors.y);
}

// Declares the block of `length` elements in `bytes` that holds the run, and counts the run from the block's start.
#define LOCATE(length, bytes) \
  Block block = locateBlock(tensor, run / (length / 32u), bytes); \
  run %= length / 32u

vec4 decode_bf16(uvec2 tensor, uint run, uint vector) {
  uvec2 words = U32x2In(advance(tensor, run, 64u)).at[vector];
  return uintBitsToFloat(uvec4(words.x << 16, words.x & 0xffff0000u, words.y << 16, words.y & 0xffff0000u));
}

vec4 decode_f16(uvec2 tensor, uint run, uint vector) {
  uvec2 words = U32x2In(advance(tensor, run, 64u)).at[vector];
  return vec4(fromF16(words.x), fromF16(words.x >> 16), fromF16(words.y), fromF16(words.y >> 16));
}

vec4 decode_q8_0(uvec2 tensor, uint run, uint vector) {
  LOCATE(32u, 34u);
  return scaledLevelsOf(wordAt(block, 2u, vector) ^ 0x80808080u, 128.0, f16At(block, 0u));
}

vec4 decode_q4_0(uvec2 tensor, uint run, uint vector) {
  LOCATE(32u, 18u);
  return scaledLevelsOf(fourCodes(block, 2u, 4u, 16u, run, vector), 8.0, f16At(block, 0u));
}

vec4 decode_q4_1(uvec2 tensor, uint run, uint vector) {
  LOCATE(32u, 20u);
  return scaledLevelsOf(fourCodes(block, 4u, 4u, 16u, run, vector), 0.0, f16At(block, 0u)) + f16At(block, 2u);
}

vec4 decode_q5_0(uvec2 tensor, uint run, uint vector) {
  LOCATE(32u, 22u);
  uint codes = fourCodes(block, 6u, 4u, 16u, run, vector) | fourBits(block, 2u, vector) << 4;
  return scaledLevelsOf(codes, 16.0, f16At(block, 0u));
}

vec4 decode_q5_1(uvec2 tensor, uint run, uint vector) {
  LOCATE(32u, 24u);
  uint codes = fourCodes(block, 8u, 4u, 16u, run, vector) | fourBits(block, 4u, vector) << 4;
  return scaledLevelsOf(codes, 0.0, f16At(block, 0u)) + f16At(block, 2u);
}

vec4 decode_iq4_nl(uvec2 tensor, uint run, uint vector) {
  LOCATE(32u, 18u);
  return f16At(block, 0u) * curvedLevelsOf(fourCodes(block, 2u, 4u, 16u, run, vector));
}

vec4 decode_iq4_xs(uvec2 tensor, uint run, uint vector) {
  LOCATE(256u, 136u);
  uint scale = oneCode(block, 4u, 4u, 1u, run) | oneCode(block, 2u, 2u, 1u, run) << 4;
  return f16At(block, 0u) * (float(scale) - 32.0) * curvedLevelsOf(fourCodes(block, 8u, 4u, 16u, run, vector));
}

vec4 decode_q2_k(uvec2 tensor, uint run, uint vector) {
  LOCATE(256u, 84u);
  uint factors = bitsAt(block, 2u * run + vector / 4u);
  return f16At(block, 80u) * float(factors & 15u) * levelsOf(fourCodes(block, 16u, 2u, 32u, run, vector), 0.0) -
         f16At(block, 82u) * float(factors >> 4 & 15u);
}

vec4 decode_q3_k(uvec2 tensor, uint run, uint vector) {
  LOCATE(256u, 110u);
  uint group = 2u * run + vector / 4u;
  uint scale = oneCode(block, 96u, 4u, 8u, group) | oneCode(block, 104u, 2u, 4u, group) << 4;
  uint codes = fourCodes(block, 32u, 2u, 32u, run, vector) | fourCodes(block, 0u, 1u, 32u, run, vector) << 2;
  return f16At(block, 108u) * (float(scale) - 32.0) * levelsOf(codes, 4.0);
}

vec4 decode_q4_k(uvec2 tensor, uint run, uint vector) {
  LOCATE(256u, 144u);
  return applyGroupFactors(block, run, fourCodes(block, 16u, 4u, 32u, run, vector));
}

vec4 decode_q5_k(uvec2 tensor, uint run, uint vector) {
  LOCATE(256u, 176u);
  uint codes = fourCodes(block, 48u, 4u, 32u, run, vector) | fourCodes(block, 16u, 1u, 32u, run, vector) << 4;
  return applyGroupFactors(block, run, codes);
}

vec4 decode_q6_k(uvec2 tensor, uint run, uint vector) {
  LOCATE(256u, 210u);
  int scale = int(bitsAt(block, 192u + 2u * run + vector / 4u)) << 24 >> 24;
  uint codes = fourCodes(block, 0u, 4u, 64u, run, vector) | fourCodes(block, 128u, 2u, 32u, run, vector) << 4;
  return f16At(block, 208u) * float(scale) * levelsOf(codes, 32.0);
}
#undef LOCATE
