// The shapes of the backward graph on which the kernels' speed depends. Its numbers are tested in test/passes.
// RUN: hlx-opt %s --split-input-file --add-training=mse --simplify --mlir-print-debuginfo --mlir-print-local-scope \
// RUN:   | FileCheck %s

// A transposed weight's gradient is formed in the weight's own layout, at the forward op's location.
// CHECK-LABEL: @gradients
// CHECK: hlx.write @"$loss"
// CHECK: hlx.unary gelu_slope
// CHECK: %[[G:.*]] = hlx.matmul {{.*}} : (tensor<5x2xf32>, tensor<2x3xf32>) -> tensor<5x3xf32> loc("linear")
// CHECK: %[[EARLIER:.*]] = hlx.select
// CHECK-NEXT: %[[SUM:.*]] = hlx.binary add %[[G]], %[[EARLIER]]
// CHECK-NEXT: hlx.write @grad.w, %[[SUM]]
hlx.buffer input @x : tensor<2x3xf32>
hlx.buffer parameter @w : tensor<5x3xf32>
hlx.buffer output @y : tensor<2x5xf32>
hlx.entry @forward {
  %x = hlx.read @x : tensor<2x3xf32>
  %w = hlx.read @w : tensor<5x3xf32>
  %t = hlx.transpose %w [1, 0] : tensor<5x3xf32> -> tensor<3x5xf32>
  %p = hlx.matmul %x, %t : (tensor<2x3xf32>, tensor<3x5xf32>) -> tensor<2x5xf32> loc("linear")
  %y = hlx.unary gelu %p : tensor<2x5xf32>
  hlx.write @y, %y : tensor<2x5xf32>
}

// -----

// A tied table's rows are added into the head's gradient.
// CHECK-LABEL: @gradients
// CHECK: %[[HEAD:.*]] = hlx.matmul {{.*}} -> tensor<5x3xf32>
// CHECK: %[[BASE:.*]] = hlx.reshape %[[HEAD]]
// CHECK-NEXT: hlx.scatter add %[[BASE]]
hlx.buffer input @ids : tensor<1x2xi32>
hlx.buffer parameter @w : tensor<5x3xf32>
hlx.buffer output @y : tensor<2x5xf32>
hlx.entry @forward {
  %ids = hlx.read @ids : tensor<1x2xi32>
  %w = hlx.read @w : tensor<5x3xf32>
  %table = hlx.reshape %w : tensor<5x3xf32> -> tensor<1x5x3xf32>
  %rows = hlx.gather %table, %ids : (tensor<1x5x3xf32>, tensor<1x2xi32>) -> tensor<1x2x3xf32>
  %x = hlx.reshape %rows : tensor<1x2x3xf32> -> tensor<2x3xf32>
  %t = hlx.transpose %w [1, 0] : tensor<5x3xf32> -> tensor<3x5xf32>
  %y = hlx.matmul %x, %t : (tensor<2x3xf32>, tensor<3x5xf32>) -> tensor<2x5xf32>
  hlx.write @y, %y : tensor<2x5xf32>
}

// -----

// The gradients of slices are joined and not summed, and a stopped value adds nothing.
// CHECK-LABEL: @gradients
// CHECK-NOT: hlx.pad
// CHECK: %[[JOINED:.*]] = hlx.concat {{.*}} -> tensor<6xf32>
// CHECK: %[[SUM:.*]] = hlx.binary add %[[JOINED]]
// CHECK-NEXT: hlx.write @grad.w, %[[SUM]]
hlx.buffer parameter @w : tensor<6xf32>
hlx.buffer output @y : tensor<3xf32>
hlx.entry @forward {
  %w = hlx.read @w : tensor<6xf32>
  %fixed = hlx.stop_gradient %w : tensor<6xf32>
  %a = hlx.slice %w axis 0 start 0 stride 1 : tensor<6xf32> -> tensor<3xf32>
  %b = hlx.slice %w axis 0 start 3 stride 1 : tensor<6xf32> -> tensor<3xf32>
  %c = hlx.slice %fixed axis 0 start 0 stride 2 : tensor<6xf32> -> tensor<3xf32>
  %p = hlx.binary mul %a, %b : tensor<3xf32>
  %y = hlx.binary add %p, %c : tensor<3xf32>
  hlx.write @y, %y : tensor<3xf32>
}
