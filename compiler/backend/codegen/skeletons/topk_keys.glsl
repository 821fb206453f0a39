// Keys order as their values do, with NaN on top.
uint keyOf(float value) {
  uint bits = floatBitsToUint(value);
  return isNan(value) ? 0xffffffffu : bits > 0x80000000u ? ~bits : bits | 0x80000000u;
}
uint keyOf(int value) { return uint(value) ^ 0x80000000u; }
#define CANDIDATE_OF(type) uvec2 candidateOf(type element, uint column) { return uvec2(keyOf(element), column); }
CANDIDATE_OF(float)
CANDIDATE_OF(int)
uvec2 candidateOf(uvec2 earlierWinner, uint position) { return earlierWinner; }

float floatOf(uint key) { return uintBitsToFloat(key >= 0x80000000u ? key ^ 0x80000000u : ~key); }
int intOf(uint key) { return int(key ^ 0x80000000u); }
