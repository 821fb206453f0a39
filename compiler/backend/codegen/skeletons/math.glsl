// The functions of hlx.unary, hlx.binary and hlx.random. GLSL leaves many of them undefined or inexact somewhere.
#define INFINITY uintBitsToFloat(0x7f800000u)
#define NAN uintBitsToFloat(0x7fc00000u)
#define FLOAT_MAX 3.402823466e38
#define LOG2_E 1.44269504

bool isNan(float x) { return (floatBitsToUint(x) & 0x7fffffffu) > 0x7f800000u; }

float hlx_min(float a, float b) { return a < b || isNan(a) ? a : isNan(b) ? b : min(a, b); }
float hlx_max(float a, float b) { return a > b || isNan(a) ? a : isNan(b) ? b : max(a, b); }
int hlx_min(int a, int b) { return min(a, b); }
int hlx_max(int a, int b) { return max(a, b); }
#define FOR_LANES(function, type) \
  type function(type a, type b) { \
    return type(function(a.x, b.x), function(a.y, b.y), function(a.z, b.z), function(a.w, b.w)); \
  }
FOR_LANES(hlx_min, vec4) FOR_LANES(hlx_max, vec4) FOR_LANES(hlx_min, ivec4) FOR_LANES(hlx_max, ivec4)

int hlx_div(int a, int b) { return b == 0 ? 0 : b == -1 ? -a : a / b; }
int hlx_rem(int a, int b) { return b == 0 ? 0 : a - hlx_div(a, b) * b; }

float hlx_rem(float a, float b) {
  if (abs(a) < abs(b)) return a;
  // Division is a little inexact, so the quotient may be off by one.
  float rest = fma(-floor(abs(a) / abs(b)), abs(b), abs(a));
  rest += rest < 0.0 ? abs(b) : rest >= abs(b) ? -abs(b) : 0.0;
  return b == 0.0 ? NAN : a < 0.0 ? -rest : rest;
}

// Some drivers' roundEven takes ties away from zero.
float hlx_round(float x) {
  float below = floor(abs(x)), rest = abs(x) - below;
  float nearest = rest > 0.5 || (rest == 0.5 && fract(0.5 * below) != 0.0) ? below + 1.0 : below;
  return x < 0.0 ? -nearest : nearest;
}

float hlx_sqrt(float x) { return x < 0.0 ? NAN : sqrt(x); }
float hlx_rsqrt(float x) { return x < 0.0 ? NAN : x == 0.0 ? INFINITY : inversesqrt(x); }
float hlx_log(float x) { return x > 0.0 ? log(x) : x == 0.0 ? -INFINITY : NAN; }

// Near zero, log(1 + x) = 2 atanh(x / (2 + x)).
float hlx_log1p(float x) {
  float z = x / (2.0 + x), zz = z * z;
  float series = 2.0 * z * (1.0 + zz * (1.0 / 3.0 + zz * (1.0 / 5.0 + zz * (1.0 / 7.0 + zz / 9.0))));
  return abs(x) < 0.3 ? series : hlx_log(1.0 + x);
}

float hlx_expm1(float x) {
  float tail = 1.0 / 24.0 + x * (1.0 / 120.0 + x * (1.0 / 720.0 + x / 5040.0));
  return abs(x) < 0.3 ? x * (1.0 + x * (0.5 + x * (1.0 / 6.0 + x * tail))) : exp(x) - 1.0;
}

float hlx_pow(float x, float y) {
  if (y == 0.0 || x == 1.0) return 1.0;
  float magnitude = x == 0.0 ? (y > 0.0 ? 0.0 : INFINITY) : exp2(y * log2(abs(x)));
  if (!(x < 0.0)) return magnitude;
  return y != floor(y) ? NAN : fract(0.5 * y) != 0.0 ? -magnitude : magnitude;
}

// sin(x + quarters * pi / 2). The built-in is only good to 11 bits, and only up to pi.
float sineOfQuarters(float x, int quarters) {
  float turns = roundEven(x * 0.636619772);
  // pi / 2 in parts so short that their multiples are exact even without a fused multiply-add.
  precise float r = x - turns * 1.5703125 - turns * 4.825592041015625e-4 - turns * 1.2665987014770508e-6 -
                    turns * 9.920935796805404e-10;
  float rr = r * r;
  int quadrant = int(turns) + quarters;
  float sine = r + r * rr * (-1.0 / 6.0 + rr * (1.0 / 120.0 + rr * (-1.0 / 5040.0 + rr / 362880.0)));
  float cosine = 1.0 + rr * (-0.5 + rr * (1.0 / 24.0 + rr * (-1.0 / 720.0 + rr / 40320.0)));
  float result = (quadrant & 1) == 0 ? sine : cosine;
  return (quadrant & 2) == 0 ? result : -result;
}
float hlx_sin(float x) { return sineOfQuarters(x, 0); }
float hlx_cos(float x) { return sineOfQuarters(x, 1); }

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
