// Keys order as their values do, with NaN on top.
uint keyOf(float value) {
  uint bits = floatBitsToUint(value);
  return isNan(value) ? 0xffffffffu : bits > 0x80000000u ? ~bits : bits | 0x80000000u;
}
uint keyOf(int value) { return uint(value) ^ 0x80000000u; }
float floatOf(uint key) { return uintBitsToFloat(key >= 0x80000000u ? key ^ 0x80000000u : ~key); }
int intOf(uint key) { return int(key ^ 0x80000000u); }
