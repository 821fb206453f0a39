// RUN: hlx-opt %s --sink-reshapes | FileCheck %s

hlx.buffer state @x : tensor<6x4xf32>
hlx.buffer parameter @bias : tensor<1x1x4xf32>
hlx.buffer parameter @positions : tensor<1x3x4xf32>

// CHECK-LABEL: @bias_and_norm
// CHECK-NOT: 2x3x4
// CHECK: hlx.binary add {{.*}} : tensor<6x4xf32>
// CHECK-NEXT: %[[Y:.*]], %{{.*}} = hlx.norm
// CHECK-NEXT: hlx.write @x, %[[Y]]
hlx.entry @bias_and_norm {
  %x = hlx.read @x : tensor<6x4xf32>
  %batched = hlx.reshape %x : tensor<6x4xf32> -> tensor<2x3x4xf32>
  %bias = hlx.read @bias : tensor<1x1x4xf32>
  %biases = hlx.broadcast %bias : tensor<1x1x4xf32> -> tensor<2x3x4xf32>
  %sum = hlx.binary add %batched, %biases : tensor<2x3x4xf32>
  %normed, %scale = hlx.norm rms %sum epsilon 1.0e-5 : tensor<2x3x4xf32> -> tensor<2x3x4xf32>, tensor<2x3xf32>
  %y = hlx.reshape %normed : tensor<2x3x4xf32> -> tensor<6x4xf32>
  hlx.write @x, %y : tensor<6x4xf32>
}

// A matrix's row does not give the position without a division.
// CHECK-LABEL: @per_position
// CHECK: hlx.binary add {{.*}} : tensor<2x3x4xf32>
hlx.entry @per_position {
  %x = hlx.read @x : tensor<6x4xf32>
  %batched = hlx.reshape %x : tensor<6x4xf32> -> tensor<2x3x4xf32>
  %positions = hlx.read @positions : tensor<1x3x4xf32>
  %repeated = hlx.broadcast %positions : tensor<1x3x4xf32> -> tensor<2x3x4xf32>
  %sum = hlx.binary add %batched, %repeated : tensor<2x3x4xf32>
  %y = hlx.reshape %sum : tensor<2x3x4xf32> -> tensor<6x4xf32>
  hlx.write @x, %y : tensor<6x4xf32>
}
