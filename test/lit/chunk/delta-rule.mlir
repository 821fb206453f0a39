// RUN: hlx-opt %s --chunk-recurrences | FileCheck %s

hlx.buffer input @heads : tensor<1x2x100x8xf32>
hlx.buffer input @gates : tensor<1x2x100x1xf32>
hlx.buffer output @y : tensor<1x2x100x8xf32>

// A hundred tokens are two chunks. Both are solved at once, and one state passes from the first to the second.
// CHECK-NOT: hlx.delta_rule
// CHECK: hlx.matmul {{.*}} -> tensor<4x64x64xf32>
// CHECK: hlx.matmul {{.*}} -> tensor<2x8x8xf32>
// CHECK-NOT: hlx.matmul {{.*}} -> tensor<2x8x8xf32>
// CHECK: hlx.write @y
hlx.entry @forward {
  %x = hlx.read @heads : tensor<1x2x100x8xf32>
  %g = hlx.read @gates : tensor<1x2x100x1xf32>
  %y = hlx.delta_rule %x, %x, %x, %g, %g : (tensor<1x2x100x8xf32>, tensor<1x2x100x8xf32>, tensor<1x2x100x8xf32>,
      tensor<1x2x100x1xf32>, tensor<1x2x100x1xf32>) -> tensor<1x2x100x8xf32>
  hlx.write @y, %y : tensor<1x2x100x8xf32>
}
