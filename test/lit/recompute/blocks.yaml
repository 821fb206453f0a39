# RUN: hlxc %s --emit grad | FileCheck %s --check-prefix=KEPT
# RUN: hlxc %s --emit grad --recompute | FileCheck %s
# RUN: hlxc %s --emit grad --recompute | tac | FileCheck %s --check-prefix=FIRST

# KEPT-NOT: hlx.after

# Only the residual stream is kept, and each block is computed again from it once the gradient has come that far.
# CHECK-LABEL: hlx.entry @gradients
# CHECK: hlx.write @"$loss"
# CHECK: hlx.attention_grad
# CHECK: hlx.after {{.*}} : tensor<32x16xf32>, tensor<32x16xf32>
# CHECK-NOT: hlx.after
# CHECK: hlx.attention %
# CHECK: hlx.attention_grad

# Read from the end: the first block, which starts at the embedding, is computed again like the others.
# FIRST: hlx.attention_grad
# FIRST-NOT: hlx.attention_grad
# FIRST: hlx.attention %
# FIRST: hlx.after {{.*}} : tensor<1x32x16xf32>
layers: 8
width: 16
vocabulary: 20
attention: {heads: 2}
training: {batch: 4, sequence: 8}
