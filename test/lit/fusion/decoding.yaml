# Decoding takes its time in waiting, so gate and up must not wait for each other.
# RUN: hlxc %s --loss none --dim batch=1 --dim sequence=8 --target coopmat --emit fused | FileCheck %s
# RUN: hlxc %s --loss none --dim batch=1 --dim sequence=8 --target coopmat --emit fused --tune gate_width=64 \
# RUN:   | FileCheck %s --check-prefix=WIDE

# CHECK-LABEL: hlx.entry @decode
# CHECK:       hlx.kernel attention
# CHECK:       %[[RESIDUAL:[0-9]+]] = hlx.kernel matmul
# CHECK-DAG:   %[[GATE:[0-9]+]] = hlx.kernel matmul "rms_norm+matmul+silu" ({{.*}}%[[RESIDUAL]]
# CHECK-DAG:   %[[UP:[0-9]+]] = hlx.kernel matmul "rms_norm+matmul" ({{.*}}%[[RESIDUAL]]
# CHECK:       hlx.kernel matmul "matmul" (%[[GATE]], %[[UP]],

# WIDE-LABEL: hlx.entry @decode
# WIDE:       hlx.kernel attention
# WIDE:       %[[GATE:[0-9]+]] = hlx.kernel matmul "rms_norm+matmul"
# WIDE:       hlx.kernel matmul "{{.*}}matmul{{.*}}" ({{.*}}%[[GATE]]{{.*}} -> tensor<1x96xf32>
layers: 1
width: 64
norm: rms
bias: false
attention: {heads: 2}
mlp: {width: 96, activation: swiglu}
