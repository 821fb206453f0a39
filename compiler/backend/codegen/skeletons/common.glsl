#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_KHR_shader_subgroup_basic : require

// A GPU needs these loops unrolled, to keep arrays in registers. A CPU driver takes up to minutes to compile that, so
// there EACH gets a bound that is not a constant. The executor sets IS_CPU.
layout(constant_id = 100) const bool IS_CPU = false;
#define EACH(i, count) [[unroll]] for (uint i = 0u; i < (count) + (IS_CPU ? gl_NumWorkGroups.z >> 30 : 0u); ++i)
#define EACH_EVEN_ON_CPU(i, count) [[unroll]] for (uint i = 0u; i < (count); ++i)
// NVIDIA's compiler unrolls no loop with a subgroup barrier, and an array that such a loop indexes leaves the
// registers, which makes a product ten times slower. There, this gives `index` as a constant.
#define AS_CONSTANT(constant, index, count) EACH(constant, count) if (constant == (index))
#define CEIL_DIV(a, b) (((a) + (b) - 1u) / (b))

// A tensor is a device address, read through one of these types. A vector is four neighbouring elements, and a pack is
// the raw bits of eight 16-bit matrix operands, or of sixteen 8-bit ones, in a uvec4.
#define BUFFER(name, type, alignment) \
  layout(buffer_reference, buffer_reference_align = alignment, std430) readonly buffer name##In { type at[]; }; \
  layout(buffer_reference, buffer_reference_align = alignment, std430) RESULT_QUALIFIER buffer name##Out { type at[]; };
#define BUFFERS(name, scalar, vector, bytes) BUFFER(name, scalar, bytes) BUFFER(name##x4, vector, 4 * bytes)
BUFFERS(F32, float, vec4, 4)
BUFFERS(I32, int, ivec4, 4)
BUFFERS(U32, uint, uvec4, 4)
BUFFER(F32x2, vec2, 8)
BUFFER(U32x2, uvec2, 8)

// address + index * stride in 64 bits, without the optional 64-bit integers.
uvec2 advance(uvec2 address, uint index, uint stride) {
  uint high, low, carry;
  umulExtended(index, stride, high, low);
  low = uaddCarry(address.x, low, carry);
  return uvec2(low, address.y + high + carry);
}

// Large grids are folded over three axes, and may have a few workgroups too many.
#define WORKGROUP_INDEX \
  ((gl_WorkGroupID.z * gl_NumWorkGroups.y + gl_WorkGroupID.y) * gl_NumWorkGroups.x + gl_WorkGroupID.x)

// Neighbours by this index are in one subgroup, which Vulkan does not promise of gl_LocalInvocationIndex.
#define THREAD_INDEX (gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID)

#include "math.glsl"
#include "packed_floats.glsl"
#include "reduce.glsl"
