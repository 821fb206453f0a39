// REDUCE_DOWN(state, function) reduces over the THREADS_DOWN threads that are THREADS / THREADS_DOWN apart, as a tree
// in shared memory, and leaves the result in the first of them.
shared uvec4 threadStates[THREADS];

uvec4 vectorBitsOf(float state) { return uvec4(floatBitsToUint(state)); }
uvec4 vectorBitsOf(int state) { return uvec4(state); }
uvec4 vectorBitsOf(vec4 state) { return floatBitsToUint(state); }
uvec4 vectorBitsOf(ivec4 state) { return uvec4(state); }
float vectorStateOf(uvec4 bits, float like) { return uintBitsToFloat(bits.x); }
int vectorStateOf(uvec4 bits, int like) { return int(bits.x); }
vec4 vectorStateOf(uvec4 bits, vec4 like) { return uintBitsToFloat(bits); }
ivec4 vectorStateOf(uvec4 bits, ivec4 like) { return ivec4(bits); }

#define REDUCE_DOWN(state, function) \
  if (THREADS_DOWN > 1u) barrier(); \
  [[unroll]] for (uint apart = THREADS / 2u; apart >= THREADS / THREADS_DOWN; apart /= 2u) { \
    uint place = gl_LocalInvocationIndex; \
    if (place >= apart && place < 2u * apart) threadStates[place] = vectorBitsOf(state); \
    barrier(); \
    if (place < apart) state = function(state, vectorStateOf(threadStates[place + apart], state)); \
  }
