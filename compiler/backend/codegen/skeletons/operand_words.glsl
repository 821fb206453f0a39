// SPIR-V's OpBitcast. GLSL's own casts of bf16 go through 16-bit integers, which a device need not have.
spirv_instruction(id = 124) OperandPair operandsOfWord(uint word);
spirv_instruction(id = 124) uint wordOfOperands(OperandPair pair);
