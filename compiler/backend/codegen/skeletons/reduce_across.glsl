// REDUCE_ACROSS(state, function, threads) reduces over aligned groups of a power-of-two number of threads, in a fixed
// order, and leaves the result in all of them. The whole workgroup must take part. Subgroups have at least 4 lanes.
shared uvec2 subgroupStates[MAX_THREADS / 4u];

uvec2 bitsOf(float state) { return uvec2(floatBitsToUint(state)); }
uvec2 bitsOf(int state) { return uvec2(state); }
uvec2 bitsOf(vec2 state) { return floatBitsToUint(state); }
float stateOf(uvec2 bits, float like) { return uintBitsToFloat(bits.x); }
int stateOf(uvec2 bits, int like) { return int(bits.x); }
vec2 stateOf(uvec2 bits, vec2 like) { return uintBitsToFloat(bits); }

#define REDUCE_ACROSS(state, function, threads) \
  REDUCE_IN_SUBGROUP(state, function, threads) \
  if (threads > gl_SubgroupSize) { \
    uint members = threads / gl_SubgroupSize, leader = gl_SubgroupID / members * members; \
    barrier(); \
    if (gl_SubgroupInvocationID == 0u) subgroupStates[gl_SubgroupID] = bitsOf(state); \
    barrier(); \
    state = stateOf(subgroupStates[leader + gl_SubgroupInvocationID % members], state); \
    for (uint member = gl_SubgroupSize; member < members; member += gl_SubgroupSize) \
      state = function(state, stateOf(subgroupStates[leader + member + gl_SubgroupInvocationID], state)); \
    REDUCE_IN_SUBGROUP(state, function, members) \
  }
