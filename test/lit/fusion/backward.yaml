# RUN: hlxc %s --dim batch=64 --dim sequence=256 --no-generate --target coopmat --emit fused | FileCheck %s
# RUN: hlxc %s --dim batch=32 --dim sequence=256 --no-generate --target coopmat --emit fused | FileCheck %s --check-prefix=KEPT

# Half as many activations take too little memory to be computed again.
# KEPT: hlx.kernel matmul "matmul+gelu_slope+column_sum" {{.*}} -> (tensor<8192x1536xf16>, tensor<128x1536xf32>)

# CHECK-LABEL: hlx.entry @gradients
# The final norm's gradient also sums, in 1024 parts, those of its gain, of its bias, and of the bias before it.
# CHECK: hlx.kernel row "{{.*}}column_sum{{.*}} -> ({{.*}}tensor<1x1024x384xf32>{{.*}}tensor<1x1024x384xf32>{{.*}}tensor<1x1024x384xf32>
# The activation that is computed again needs no kernel of its own, and nor does the first stage of its bias's gradient.
# CHECK: hlx.kernel matmul "matmul+gelu_slope+gelu+column_sum" {{.*}} -> (tensor<16384x1536xf16>, tensor<16384x1536xf16>, tensor<256x1536xf32>)
# Attention writes its gradients side by side, and their sums too.
# CHECK: %[[GRADS:.*]]:6 = hlx.kernel attention "attention_grad+column_sum"
# CHECK: {{^}}    %{{.*}} = hlx.concat {{.*}} -> tensor<64x256x1152xf16>
# CHECK: {{^}}    %{{.*}} = hlx.concat %[[GRADS]]#3, %[[GRADS]]#4, %[[GRADS]]#5 {{.*}} -> tensor<1024x1152xf32>

# Small sums have one stage, and a tile that is forced may be too low for a partial sum.
# RUN: hlxc %s --dim batch=2 --dim sequence=64 --no-generate --target coopmat --emit fused | FileCheck %s --check-prefix=APART
# RUN: hlxc %s --dim batch=32 --dim sequence=256 --no-generate --target coopmat --emit fused --tune matmul=2x32x32x128x128 \
# RUN:   | FileCheck %s --check-prefix=APART
# APART-NOT: hlx.kernel matmul "{{[a-z_+]*}}column_sum
{layers: 11, width: 384, vocabulary: 260, attention: {heads: 6}, mlp: {activation: gelu}}
