# RUN: hlxc %s --dim batch=64 --dim sequence=256 --no-generate --target coopmat --emit fused | FileCheck %s
# RUN: hlxc %s --dim batch=32 --dim sequence=256 --no-generate --target coopmat --emit fused | FileCheck %s --check-prefix=KEPT

# Half as many activations take too little memory to be computed again.
# KEPT: hlx.kernel matmul "matmul+gelu_slope" {{.*}} -> tensor<8192x1536xf16>

# CHECK-LABEL: hlx.entry @gradients
# The final norm's gradient also sums, in 1024 parts, those of its gain, of its bias, and of the bias before it.
# CHECK: hlx.kernel row "{{.*}}column_sum{{.*}} -> ({{.*}}tensor<1x1024x384xf32>{{.*}}tensor<1x1024x384xf32>{{.*}}tensor<1x1024x384xf32>
# The activation that is computed again needs no kernel of its own.
# CHECK: hlx.kernel matmul "matmul+gelu_slope+gelu" {{.*}} -> (tensor<16384x1536xf16>, tensor<16384x1536xf16>)
{layers: 11, width: 384, vocabulary: 260, attention: {heads: 6}, mlp: {activation: gelu}}
