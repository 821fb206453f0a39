# RUN: hlxc %s --lora 16 --no-generate --target coopmat2 --emit fused | grep -E 'hlx\.(entry|kernel)|^    %.*concat' \
# RUN:   | FileCheck %s
# RUN: hlxc %s --lora 16 --no-generate --target coopmat2 --emit fused --matmul int8 | FileCheck %s --check-prefix=INT8

# In a narrow model the norms are prologues of thin products, whose tiles must leave them shared memory.
# RUN: sed -e 's/^width: 1024/width: 256/' %s > %t.yaml
# RUN: hlxc %t.yaml --lora 16 --no-generate --target coopmat2 -o %t.hlx

# A first factor shares out its long K among the subgroups of a tile, and needs no second stage.
# CHECK-LABEL: hlx.entry @gradients
# CHECK:       "matmul+thin+unzip+silu"
# CHECK-NEXT:  tile_m = 16, tile_n = 16, tile_k = 512, {{.*}} split_k = 1, {{.*}} -> tensor<4096x16xbf16>

# The products of the gate's and the up's adapter write their gradients side by side.
# CHECK:       hlx.concat {{.*}} -> tensor<4096x32xbf16>

# The kernel that rounds the gradient of query, key and value also turns the first two back.
# INT8:       "attention_grad"
# INT8-NOT:   {{"elementwise".*x2x64xbf16}}
# INT8:       "quantize_rows" {{.*}} -> (tensor<4x1024x3072xbf16>, tensor<4096x3072xi8>, tensor<4096xf32>)

layers: 2
width: 1024
norm: rms
positions: rotary
bias: false
attention: {heads: 8}
mlp: {width: 3072, activation: swiglu}
training: {batch: 4, sequence: 1024}
