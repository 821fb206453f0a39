# RUN: hlxc %s --dim batch=65536 --emit grad | FileCheck %s --check-prefix=KEPT
# RUN: hlxc %s --emit grad --recompute | FileCheck %s
# RUN: hlxc %s --emit grad --recompute | tac | FileCheck %s --check-prefix=FIRST

# Otherwise only large activations are, beside their slopes, for the gradient of the next weight.
# KEPT-LABEL: hlx.entry @gradients
# KEPT: hlx.write @"$loss"
# KEPT-NOT: hlx.after
# KEPT: %[[SLOPE:.*]] = hlx.unary gelu_slope %[[INPUT:[0-9]+]]
# KEPT-NEXT: %[[GRADIENT:.*]] = hlx.binary mul %{{.*}}, %[[SLOPE]]
# KEPT-NEXT: %[[LATE:.*]] = hlx.after %[[INPUT]], %[[GRADIENT]]
# KEPT-NEXT: %[[AGAIN:.*]] = hlx.unary gelu %[[LATE]]
# KEPT: hlx.matmul %{{.*}}, %[[AGAIN]]
# KEPT-NOT: hlx.attention %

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
