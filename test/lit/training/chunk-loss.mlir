// RUN: hlx-opt %s --hlx-step='loss=cross-entropy loss-chunk=128' | FileCheck %s
// RUN: hlx-opt %s --hlx-step='loss=cross-entropy' | FileCheck %s --check-prefix=SMALL

hlx.buffer parameter @x : tensor<256x8xf32>
hlx.buffer frozen @head : tensor<8x1000xf32>
hlx.buffer output @logits : tensor<256x1000xf32>

hlx.entry @forward {
  %x = hlx.read @x : tensor<256x8xf32>
  %head = hlx.read @head : tensor<8x1000xf32>
  %logits = hlx.matmul %x, %head : (tensor<256x8xf32>, tensor<8x1000xf32>) -> tensor<256x1000xf32>
  hlx.write @logits, %logits : tensor<256x1000xf32>
}

// Each chunk's products cover only its scored rows, and the second chunk waits for the gradient of the first.
// CHECK-LABEL: hlx.entry @gradients
// CHECK-NOT: 256x1000
// CHECK: hlx.grouped_matmul rows {{.*}} -> tensor<128x1000xf32>
// CHECK: hlx.cross_entropy
// CHECK: %[[GRADIENT:.*]] = hlx.grouped_matmul rows {{.*}} -> tensor<128x8xf32>
// CHECK: hlx.after %{{.*}}, %[[GRADIENT]]
// CHECK: hlx.grouped_matmul rows {{.*}} -> tensor<128x1000xf32>
// CHECK-NOT: 256x1000
// CHECK-LABEL: hlx.entry @update

// Small logits are not worth the dispatches.
// SMALL-LABEL: hlx.entry @gradients
// SMALL: hlx.cross_entropy {{.*}}tensor<256x1000xf32>
