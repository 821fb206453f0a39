// reduce_KIND(state, more) for each kind of hlx.reduce. A vector is folded into a scalar state, or lane by lane into
// a vector.
#define REDUCTION(name, expression, scalar, vector) \
  scalar name(scalar a, scalar b) { return expression; } \
  vector name(vector a, vector b) { return expression; } \
  scalar name(scalar a, vector b) { return name(a, name(name(b.x, b.y), name(b.z, b.w))); }
#define REDUCTIONS(name, expression) REDUCTION(name, expression, float, vec4) REDUCTION(name, expression, int, ivec4)
REDUCTIONS(reduce_sum, a + b)
REDUCTIONS(reduce_prod, a * b)
REDUCTIONS(reduce_min, hlx_min(a, b))
REDUCTIONS(reduce_max, hlx_max(a, b))

// The state is a finite maximum and the sum of exp(x - maximum).
vec2 reduce_logsumexp(vec2 a, vec2 b) {
  float factor = exp(-abs(a.x - b.x));
  return vec2(max(a.x, b.x), a.x == b.x ? a.y + b.y : a.x > b.x ? fma(b.y, factor, a.y) : fma(a.y, factor, b.y));
}
vec2 reduce_logsumexp(vec2 state, vec4 vector) {
  float top = min(max(max(max(vector.x, vector.y), max(vector.z, vector.w)), state.x), FLOAT_MAX);
  vec4 terms = exp(vector - top);
  return vec2(top, fma(state.y, exp(state.x - top), (terms.x + terms.y) + (terms.z + terms.w)));
}
vec2 reduce_logsumexp(vec2 state, float x) { return reduce_logsumexp(state, vec4(x, vec3(-INFINITY))); }

// Over aligned groups of a power-of-two number of threads, as far as they share a subgroup.
#define REDUCE_IN_SUBGROUP(state, function, threads) \
  [[unroll]] for (uint apart = 1u; apart < min(threads, 128u); apart *= 2u) \
    if (apart < gl_SubgroupSize) state = function(state, subgroupShuffleXor(state, apart));
