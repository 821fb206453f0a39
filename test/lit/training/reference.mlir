// RUN: hlx-opt %s --hlx-weights='lora=2 lora-target=w lora-train=gain reference' | FileCheck %s

hlx.buffer input @x : tensor<4x8xf32>
hlx.buffer parameter @w : tensor<8x8xf32>
hlx.buffer parameter @gain : tensor<4x8xf32>
hlx.buffer output @y : tensor<4x8xf32>

// The adapted weight serves both entries, and only the one that trains whole gets a copy.
// CHECK-NOT: $reference.w
// CHECK: hlx.buffer frozen @"$reference.gain"
// CHECK-LABEL: hlx.entry @reference
// CHECK-NOT: lora
// CHECK: hlx.read @"$reference.gain"
// CHECK-NOT: lora
// CHECK: hlx.write @y
hlx.entry @forward {
  %x = hlx.read @x : tensor<4x8xf32>
  %w = hlx.read @w : tensor<8x8xf32>
  %gain = hlx.read @gain : tensor<4x8xf32>
  %product = hlx.matmul %x, %w : (tensor<4x8xf32>, tensor<8x8xf32>) -> tensor<4x8xf32>
  %y = hlx.binary mul %product, %gain : tensor<4x8xf32>
  hlx.write @y, %y : tensor<4x8xf32>
}
