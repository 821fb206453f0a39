#include "quantize.glsl"

// Four neighbouring threads each hold a vector of the 16 elements, and must call this together.
vec4 rotateAcrossThreads(vec4 vector) {
  vector = vector.xxzz + vector.yyww * vec4(1, -1, 1, -1);
  vector = vector.xyxy + vector.zwzw * vec4(1, 1, -1, -1);
  [[unroll]] for (uint apart = 1u; apart < 4u; apart *= 2u)
    vector = subgroupShuffleXor(vector, apart) + ((gl_SubgroupInvocationID & apart) == 0u ? vector : -vector);
  return vector;
}
