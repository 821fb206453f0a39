// RUN: hlx-opt %s --add-lora=2 | FileCheck %s --implicit-check-not='buffer parameter'
// RUN: hlx-opt %s --add-lora=2,head | FileCheck %s --check-prefix=HEAD --implicit-check-not='buffer parameter'
// RUN: not hlx-opt %s --add-lora=2,tied 2>&1 | FileCheck %s --check-prefix=TIED

// CHECK: hlx.buffer frozen @lora_alpha : tensor<f32> {init_mean = 2.0
// CHECK: hlx.buffer parameter @block.up.weight.lora_A : tensor<2x4xf32> {init_stddev = 0.288
// CHECK: hlx.buffer parameter @block.up.weight.lora_B : tensor<6x2xf32> {init_mean = 0.0

// HEAD: hlx.buffer parameter @head.lora_A : tensor<2x6xf32>
// HEAD: hlx.buffer parameter @head.lora_B : tensor<5x2xf32>

// TIED: --lora-target 'tied' matches no projection
hlx.buffer input @x : tensor<3x4xf32>
hlx.buffer parameter @block.up.weight : tensor<6x4xf32>
hlx.buffer parameter @tied : tensor<4x4xf32>
hlx.buffer parameter @head : tensor<6x5xf32>
hlx.buffer output @y : tensor<3x5xf32>
hlx.buffer output @copy : tensor<4x4xf32>

// CHECK-LABEL: @forward
// CHECK: %[[BASE:.*]] = hlx.matmul %[[X:[0-9]+]], {{.*}} -> tensor<3x6xf32>
// CHECK: hlx.matmul %[[X]], {{.*}} -> tensor<3x2xf32>
// CHECK: %[[CHANGE:.*]] = hlx.matmul {{.*}} -> tensor<3x6xf32>
// CHECK-NEXT: %[[SUM:.*]] = hlx.binary add %[[BASE]], %[[CHANGE]]
// CHECK: hlx.matmul %[[SUM]]
hlx.entry @forward {
  %x = hlx.read @x : tensor<3x4xf32>
  %tied = hlx.read @tied : tensor<4x4xf32>
  %mixed = hlx.matmul %x, %tied : (tensor<3x4xf32>, tensor<4x4xf32>) -> tensor<3x4xf32>
  %up = hlx.read @block.up.weight : tensor<6x4xf32>
  %turned = hlx.transpose %up [1, 0] : tensor<6x4xf32> -> tensor<4x6xf32>
  %wide = hlx.matmul %mixed, %turned : (tensor<3x4xf32>, tensor<4x6xf32>) -> tensor<3x6xf32>
  %head = hlx.read @head : tensor<6x5xf32>
  %y = hlx.matmul %wide, %head : (tensor<3x6xf32>, tensor<6x5xf32>) -> tensor<3x5xf32>
  hlx.write @y, %y : tensor<3x5xf32>
  hlx.write @copy, %tied : tensor<4x4xf32>
}
