// reduce_KIND(state, more) for each kind of hlx.reduce. A quad is folded into a scalar state, or lane by lane into a quad.
#define REDUCTION(name, expression, scalar, quad) \
  scalar name(scalar a, scalar b) { return expression; } \
  quad name(quad a, quad b) { return expression; } \
  scalar name(scalar a, quad b) { return name(a, name(name(b.x, b.y), name(b.z, b.w))); }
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
vec2 reduce_logsumexp(vec2 state, vec4 quad) {
  float top = min(max(max(max(quad.x, quad.y), max(quad.z, quad.w)), state.x), FLOAT_MAX);
  vec4 terms = exp(quad - top);
  return vec2(top, fma(state.y, exp(state.x - top), (terms.x + terms.y) + (terms.z + terms.w)));
}
vec2 reduce_logsumexp(vec2 state, float x) { return reduce_logsumexp(state, vec4(x, vec3(-INFINITY))); }
