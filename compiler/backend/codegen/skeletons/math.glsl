// The functions of hlx.unary, hlx.binary and hlx.random. GLSL leaves many of them undefined or inexact somewhere.
// test/kernels/SweepTest.cpp holds each against the interpreter over all magnitudes.
#define INFINITY uintBitsToFloat(0x7f800000u)
#define NAN uintBitsToFloat(0x7fc00000u)
#define FLOAT_MAX 3.402823466e38
#define LOG2_E 1.44269504
#define LN_2 0.693147181
#define HALF_PI 1.57079633

bool isNan(float x) { return (floatBitsToUint(x) & 0x7fffffffu) > 0x7f800000u; }
bool isFinite(float x) { return (floatBitsToUint(x) & 0x7fffffffu) < 0x7f800000u; }
// `value`, negated if the sign bit of `x` is set.
float withSignOf(float x, float value) {
  return uintBitsToFloat(floatBitsToUint(value) ^ (floatBitsToUint(x) & 0x80000000u));
}
// A normal |x| is significandOf(x) * 2^(exponentOf(x) - 150).
uint significandOf(float x) { return floatBitsToUint(x) & 0x7fffffu | 0x800000u; }
int exponentOf(float x) { return floatBitsToInt(x) >> 23 & 0xff; }

float hlx_min(float a, float b) { return a < b || isNan(a) ? a : isNan(b) ? b : min(a, b); }
float hlx_max(float a, float b) { return a > b || isNan(a) ? a : isNan(b) ? b : max(a, b); }
int hlx_min(int a, int b) { return min(a, b); }
int hlx_max(int a, int b) { return max(a, b); }
#define FOR_LANES(function, type) \
  type function(type a, type b) { \
    return type(function(a.x, b.x), function(a.y, b.y), function(a.z, b.z), function(a.w, b.w)); \
  }
FOR_LANES(hlx_min, vec4)
FOR_LANES(hlx_max, vec4)
FOR_LANES(hlx_min, ivec4)
FOR_LANES(hlx_max, ivec4)

int hlx_div(int a, int b) { return b == 0 ? 0 : b == -1 ? -a : a / b; }
int hlx_rem(int a, int b) { return b == 0 ? 0 : a - hlx_div(a, b) * b; }

int hlx_sign(int x) { return sign(x); }
float hlx_sign(float x) { return isNan(x) ? x : sign(x); }

// Long division of the significands, eight bits a step, is exact for any quotient.
float hlx_rem(float a, float b) {
  if (!isFinite(a) || isNan(b) || b == 0.0) return NAN;
  if (abs(a) < abs(b)) return a;
  uint divisor = significandOf(b), rest = significandOf(a) % divisor;
  for (int bits = exponentOf(a) - exponentOf(b); bits > 0; bits -= 8) rest = (rest << min(bits, 8)) % divisor;
  precise float magnitude = float(rest) / 8388608.0 * intBitsToFloat(exponentOf(b) << 23);
  return withSignOf(a, magnitude);
}

// Some drivers' roundEven takes ties away from zero.
float hlx_round(float x) {
  float below = floor(abs(x)), rest = abs(x) - below;
  float nearest = rest > 0.5 || (rest == 0.5 && fract(0.5 * below) != 0.0) ? below + 1.0 : below;
  return x < 0.0 ? -nearest : nearest;
}

// Drops the lowest bits of the significand, to the nearest even. A driver's own conversions may truncate.
float withoutBits(float x, uint count) {
  uint bits = floatBitsToUint(x), mask = (1u << count) - 1u;
  return isNan(x) ? x : uintBitsToFloat((bits + (mask >> 1) + (bits >> count & 1u)) & ~mask);
}
float hlx_round_bf16(float x) { return withoutBits(x, 16u); }
float hlx_round_f16(float x) {
  if (abs(x) >= 65520.0) return withSignOf(x, INFINITY);
  return abs(x) < 1.0 / 16384.0 ? hlx_round(x * 16777216.0) / 16777216.0 : withoutBits(x, 13u);
}

float hlx_sqrt(float x) { return x < 0.0 ? NAN : sqrt(x); }
// Without branches, which would hold back the loads that follow a norm.
float hlx_rsqrt(float x) { return mix(mix(inversesqrt(x), withSignOf(x, INFINITY), x == 0.0), NAN, x < 0.0); }

// log(1 + x) = 2 atanh(x / (2 + x)), for |x| below 0.3. There the built-in's error is absolute, not relative.
float logNearOne(float x) {
  float z = x / (2.0 + x), zz = z * z;
  return 2.0 * z * (1.0 + zz * (1.0 / 3.0 + zz * (1.0 / 5.0 + zz * (1.0 / 7.0 + zz / 9.0))));
}
float logAwayFromOne(float x) { return x > 0.0 ? log(x) : x == 0.0 ? -INFINITY : NAN; }
float hlx_log(float x) { return abs(x - 1.0) < 0.3 ? logNearOne(x - 1.0) : logAwayFromOne(x); }
float hlx_log1p(float x) { return abs(x) < 0.3 ? logNearOne(x) : logAwayFromOne(1.0 + x); }
float hlx_softplus(float x) { return (x > 0.0 ? x : 0.0) + hlx_log1p(exp(-abs(x))); }

float hlx_expm1(float x) {
  float tail = 1.0 / 24.0 + x * (1.0 / 120.0 + x * (1.0 / 720.0 + x / 5040.0));
  return abs(x) < 0.3 ? x * (1.0 + x * (0.5 + x * (1.0 / 6.0 + x * tail))) : exp(x) - 1.0;
}

// Small whole powers are products, which are exact wherever the result fits.
float powerOfMagnitude(float x, float y) {
  if (x == 1.0) return 1.0;
  if (x == 0.0 || !isFinite(x)) return (x == 0.0) == (y > 0.0) ? 0.0 : INFINITY;
  if (y != floor(y) || y < 0.0 || y > 64.0)
    return exp2(y * (abs(x - 1.0) < 0.3 ? LOG2_E * logNearOne(x - 1.0) : log2(x)));
  float power = 1.0;
  for (int bits = int(y); bits != 0; bits >>= 1, x *= x) power *= (bits & 1) != 0 ? x : 1.0;
  return power;
}
// C's pow, at infinities and signed zeros too.
float hlx_pow(float x, float y) {
  if (isNan(x) || isNan(y)) return (!isNan(y) && y == 0.0) || (!isNan(x) && x == 1.0) ? 1.0 : NAN;
  if (y == 0.0) return 1.0;
  if (x < 0.0 && isFinite(x) && y != floor(y)) return NAN;
  float magnitude = powerOfMagnitude(abs(x), y);
  return isFinite(y) && fract(0.5 * abs(y)) == 0.5 ? withSignOf(x, magnitude) : magnitude;
}

// Payne and Hanek's reduction of a large |x|: its significand times the 96 bits of 1 / (2 pi) that reach the fraction
// of a turn.
float reduceLargeAngle(float x, out int quarters) {
  const uvec4 HIGH = uvec4(0u, 0x28be60dbu, 0x9391054au, 0x7f09d5f4u);
  const uvec4 LOW = uvec4(0x7d4d3770u, 0x36d8a566u, 0x4f10e410u, 0x7f9458eau);
  int first = exponentOf(x) - 150 + 32, word = first >> 5, shift = first & 31;
  uvec4 words = word == 0 ? HIGH : word == 1 ? uvec4(HIGH.yzw, LOW.x) : word == 2 ? uvec4(HIGH.zw, LOW.xy) :
                word == 3 ? uvec4(HIGH.w, LOW.xyz) : LOW;
  uvec3 high, low;
  umulExtended(words.xyz << shift | words.yzw >> 1 >> (31 - shift), uvec3(significandOf(x)), high, low);
  uint carry, fine = uaddCarry(low.y, high.z, carry), coarse = low.x + high.y + carry;
  quarters = int((coarse + 0x20000000u) >> 30);
  return (float(int(coarse) - (quarters << 30)) + float(fine) / 4294967296.0) * (HALF_PI / 1073741824.0);
}

// sin(|x| + quarters * pi / 2). The built-in is only good to 11 bits, and only up to pi.
float sineOfQuarters(float x, int quarters) {
  float turns = roundEven(abs(x) * 0.636619772);
  // pi / 2 in parts so short that their multiples are exact even without a fused multiply-add.
  precise float r = abs(x) - turns * 1.5703125 - turns * 4.825592041015625e-4 - turns * 1.2665987014770508e-6 -
                    turns * 9.920935796805404e-10;
  int quadrant = int(turns);
  [[dont_flatten]] if (turns >= 65536.0) r = isFinite(x) ? reduceLargeAngle(x, quadrant) : NAN;
  quadrant += quarters;
  float rr = r * r;
  float sine = r + r * rr * (-1.0 / 6.0 + rr * (1.0 / 120.0 + rr * (-1.0 / 5040.0 + rr / 362880.0)));
  float cosine = 1.0 + rr * (-0.5 + rr * (1.0 / 24.0 + rr * (-1.0 / 720.0 + rr / 40320.0)));
  float result = (quadrant & 1) == 0 ? sine : cosine;
  return (quadrant & 2) == 0 ? result : -result;
}
float hlx_sin(float x) { return withSignOf(x, sineOfQuarters(x, 0)); }
float hlx_cos(float x) { return sineOfQuarters(x, 1); }
float hlx_tan(float x) { return hlx_sin(x) / hlx_cos(x); }

// The built-in is only good to 11 bits. The series converges quickly up to tan(pi / 8).
float hlx_atan(float x) {
  float a = abs(x), start = a > 2.414213562 ? HALF_PI : a > 0.414213562 ? 0.5 * HALF_PI : 0.0;
  float t = a > 2.414213562 ? -1.0 / a : a > 0.414213562 ? (a - 1.0) / (a + 1.0) : a, tt = t * t;
  float tail = 1.0 / 9.0 - tt * (1.0 / 11.0 - tt * (1.0 / 13.0 - tt / 15.0));
  return withSignOf(x, start + t * (1.0 - tt * (1.0 / 3.0 - tt * (1.0 / 5.0 - tt * (1.0 / 7.0 - tt * tail)))));
}
float hlx_asin(float x) { return hlx_atan(x * hlx_rsqrt((1.0 - x) * (1.0 + x))); }
float hlx_acos(float x) { return 2.0 * hlx_atan(hlx_sqrt(1.0 - x) * hlx_rsqrt(1.0 + x)); }

// exp(x) / 2, which is finite a little further than exp(x).
float halfExp(float x) { return exp2(LOG2_E * x - 1.0); }
float hlx_sinh(float x) { return abs(x) < 1.0 ? 0.5 * (hlx_expm1(x) - hlx_expm1(-x)) : halfExp(x) - halfExp(-x); }
float hlx_cosh(float x) { return halfExp(x) + halfExp(-x); }

// From 4096 on, one no longer counts beside the square, which could overflow.
float hlx_asinh(float x) {
  float a = abs(x);
  return withSignOf(x, a > 4096.0 ? log(a) + LN_2 : hlx_log1p(a + a * a / (1.0 + sqrt(1.0 + a * a))));
}
float hlx_acosh(float x) {
  return x < 1.0 ? NAN : x > 4096.0 ? log(x) + LN_2 : hlx_log1p(x - 1.0 + sqrt((x - 1.0) * (x + 1.0)));
}
float hlx_atanh(float x) { return 0.5 * (hlx_log1p(x) - hlx_log1p(-x)); }

float hlx_sigmoid(float x) { return 1.0 / (1.0 + exp2(-LOG2_E * x)); }

float hlx_tanh(float x) {
  float xx = x * x;
  float series = x + x * xx * (-1.0 / 3.0 + xx * (2.0 / 15.0 - xx * 17.0 / 315.0));
  return abs(x) < 0.2 ? series : 2.0 * hlx_sigmoid(2.0 * x) - 1.0;
}

// erfc(|x|) to 1.5e-7, by formula 7.1.26 of Abramowitz and Stegun.
float erfcOfMagnitude(float x) {
  float t = 1.0 / (1.0 + 0.3275911 * abs(x));
  return t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429)))) * exp(-x * x);
}

float hlx_erf(float x) {
  float xx = x * x;
  float series = 1.128379167 * x * (1.0 + xx * (-1.0 / 3.0 + xx * (0.1 - xx / 42.0)));
  return abs(x) < 0.2 ? series : (1.0 - erfcOfMagnitude(x)) * (x < 0.0 ? -1.0 : 1.0);
}

float normalCdf(float x) {
  float tail = 0.5 * erfcOfMagnitude(0.707106781 * x);
  return x < 0.0 ? tail : 1.0 - tail;
}
float hlx_gelu(float x) { return x * normalCdf(x); }
float hlx_gelu_slope(float x) { return normalCdf(x) + x * 0.398942280 * exp(-0.5 * x * x); }

// (1 + tanh(u)) / 2 = sigmoid(2u), where u = sqrt(2 / pi) (x + 0.044715 x^3).
float geluGate(float x) { return 1.0 / (1.0 + exp2(x * (-LOG2_E * 1.595769122 - LOG2_E * 0.071354816 * x * x))); }
float hlx_gelu_tanh(float x) { return x * geluGate(x); }
float hlx_gelu_tanh_slope(float x) {
  float gate = geluGate(x);
  return gate + (gate - gate * gate) * x * (1.595769122 + 0.214064449 * x * x);
}

float hlx_silu(float x) { return x * hlx_sigmoid(x); }
float hlx_silu_slope(float x) {
  float gate = hlx_sigmoid(x);
  return gate + (gate - gate * gate) * x;
}

uint mixBits(uint x) {
  x = (x ^ x >> 16) * 0x7feb352du;
  x = (x ^ x >> 15) * 0x846ca68bu;
  return x ^ x >> 16;
}
uint exampleKey(int seed, int stepNumber, int firstExample, int stream, uint example) {
  return mixBits(mixBits(mixBits(mixBits(uint(seed)) + uint(stepNumber)) + uint(stream)) + uint(firstExample) + example);
}
uint randomBits(uint key, uint position) { return mixBits(position * 0x9e3779b9u ^ key); }
float uniformAt(uint key, uint position) { return float(randomBits(key, position) >> 8) / 16777216.0; }
vec4 uniformAt(uint key, uvec4 at) {
  return vec4(uniformAt(key, at.x), uniformAt(key, at.y), uniformAt(key, at.z), uniformAt(key, at.w));
}
