# One token's attention reads the projections at once, and the caches are written after it.
# RUN: hlxc %s --loss none --dim batch=1 --dim sequence=8 --target coopmat --emit fused | FileCheck %s
# With many texts, or with caches in FP8, the inserts come first.
# RUN: hlxc %s --loss none --dim batch=1 --dim sequence=8 --dim slots=8 --target coopmat --emit fused \
# RUN:   | FileCheck %s --check-prefix=FIRST
# RUN: hlxc %s --loss none --dim batch=1 --dim sequence=8 --kv-cache fp8 --target coopmat --emit fused \
# RUN:   | FileCheck %s --check-prefix=FIRST

# CHECK-LABEL:   hlx.entry @decode
# CHECK:         %[[PROJECTED:[0-9]+]] = hlx.kernel matmul
# CHECK:         hlx.kernel attention "attention" ({{.*}}%[[PROJECTED]],
# CHECK-COUNT-2: hlx.kernel insert

# FIRST-LABEL:   hlx.entry @decode
# FIRST-COUNT-2: hlx.kernel insert
# FIRST:         hlx.kernel attention
layers: 1
width: 64
norm: rms
positions: rotary
bias: false
attention: {heads: 4, kv_heads: 2}
