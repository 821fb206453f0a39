// What hlx.quantize_rows and hlx.quantize_columns share. Their rotations are sums and differences in four rounds, which
// leave every element four times too large. The scales make up for that.
#define SCALE_OF(peak) ((peak) * (1.0 / (4.0 * 127.0)))
#define FACTOR_OF(peak) (127.0 / max(peak, 1e-30))

// Adding 1.5 * 2^23 rounds to the nearest even integer, and leaves its two's complement in the lowest bits.
uint packI8(vec4 vector) {
  uvec4 bytes = (floatBitsToUint(vector + 12582912.0) & 255u) << uvec4(0, 8, 16, 24);
  return bytes.x | bytes.y | bytes.z | bytes.w;
}
