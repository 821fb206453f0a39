// A conversion to f16 may truncate unless the shader asks for more, and packHalf2x16 does so on Mesa's drivers for AMD
// and NVIDIA whatever it asks. Then an overflow gives 65504 and not infinity, and loss scaling never sees it. These are
// SPIR-V's capability and execution mode RoundingModeRTE, for 16 bits.
spirv_execution_mode(capabilities = [4467], 4462, 16);

uvec2 packF16(vec4 vector) { return uvec2(packFloat2x16(f16vec2(vector.xy)), packFloat2x16(f16vec2(vector.zw))); }
