# RUN: hlxc %s --lora 4 --dim batch=1 --dim sequence=2048 --no-generate --weight-type bf16 --target coopmat2 \
# RUN:   --emit fused | FileCheck %s
# RUN: hlxc %s --lora 4 --dim batch=1 --dim sequence=2048 --no-generate --weight-type f16 --target coopmat \
# RUN:   --emit fused | FileCheck %s

# Products read a frozen weight where it lies, if it has their operands' type.
# CHECK-LABEL: hlx.entry @gradients
# CHECK-NOT:   hlx.cast {{.*}} -> tensor<1024x256xf32>
# CHECK:       hlx.kernel matmul {{.*}} tensor<1024x256x{{b?}}f16>
# CHECK-NOT:   hlx.cast {{.*}} -> tensor<1024x256xf32>
{layers: 1, width: 256, vocabulary: 260, attention: {heads: 4}, mlp: {width: 1024, activation: gelu}}
