// RUN: hlx-opt %s --split-input-file --join-products | FileCheck %s

// Two adapters' first factors, with their shared scale.
// CHECK-LABEL: @thin
// CHECK: %[[BOTH:.*]] = hlx.concat {{.*}} axis 0 : (tensor<2x16xf32>, tensor<4x16xf32>)
// CHECK: %[[WEIGHT:.*]] = hlx.transpose %[[BOTH]]
// CHECK: %[[PRODUCT:.*]] = hlx.matmul %{{.*}}, %[[WEIGHT]]
// CHECK: %[[SCALED:.*]] = hlx.binary mul %[[PRODUCT]]
// CHECK: hlx.slice %[[SCALED]] axis 1 start 0
// CHECK: hlx.slice %[[SCALED]] axis 1 start 2
// CHECK-NOT: hlx.matmul
hlx.buffer input @x : tensor<32x16xf32>
hlx.buffer frozen @scale : tensor<1x1xf32>
hlx.buffer parameter @a : tensor<2x16xf32>
hlx.buffer parameter @b : tensor<4x16xf32>
hlx.buffer output @y : tensor<32x2xf32>
hlx.buffer output @z : tensor<32x4xf32>
hlx.entry @thin {
  %x = hlx.read @x : tensor<32x16xf32>
  %a = hlx.read @a : tensor<2x16xf32>
  %at = hlx.transpose %a [1, 0] : tensor<2x16xf32> -> tensor<16x2xf32>
  %p = hlx.matmul %x, %at : (tensor<32x16xf32>, tensor<16x2xf32>) -> tensor<32x2xf32>
  %scale = hlx.read @scale : tensor<1x1xf32>
  %s = hlx.broadcast %scale : tensor<1x1xf32> -> tensor<32x2xf32>
  %y = hlx.binary mul %p, %s : tensor<32x2xf32>
  hlx.write @y, %y : tensor<32x2xf32>
  %b = hlx.read @b : tensor<4x16xf32>
  %bt = hlx.transpose %b [1, 0] : tensor<4x16xf32> -> tensor<16x4xf32>
  %q = hlx.matmul %x, %bt : (tensor<32x16xf32>, tensor<16x4xf32>) -> tensor<32x4xf32>
  %t = hlx.broadcast %scale : tensor<1x1xf32> -> tensor<32x4xf32>
  %z = hlx.binary mul %q, %t : tensor<32x4xf32>
  hlx.write @z, %z : tensor<32x4xf32>
}

// -----

// A query and a key, of which only one has a bias. The frozen value stays apart.
// CHECK-LABEL: @heads
// CHECK: %[[PRODUCT:.*]] = hlx.matmul {{.*}} -> tensor<32x8xf32>
// CHECK: hlx.concat {{.*}} (tensor<1x4xf32>, tensor<1x4xf32>)
// CHECK: hlx.binary add %[[PRODUCT]]
// CHECK: hlx.matmul {{.*}} -> tensor<32x4xf32>
// CHECK-NOT: hlx.matmul
// CHECK: hlx.attention
hlx.buffer input @x : tensor<32x4xf32>
hlx.buffer parameter @q : tensor<4x4xf32>
hlx.buffer parameter @k : tensor<4x4xf32>
hlx.buffer parameter @bias : tensor<1x4xf32>
hlx.buffer frozen @v : tensor<4x4xf32>
hlx.buffer output @y : tensor<1x32x1x4xf32>
hlx.entry @heads {
  %x = hlx.read @x : tensor<32x4xf32>
  %wq = hlx.read @q : tensor<4x4xf32>
  %wk = hlx.read @k : tensor<4x4xf32>
  %wv = hlx.read @v : tensor<4x4xf32>
  %q = hlx.matmul %x, %wq : (tensor<32x4xf32>, tensor<4x4xf32>) -> tensor<32x4xf32>
  %k = hlx.matmul %x, %wk : (tensor<32x4xf32>, tensor<4x4xf32>) -> tensor<32x4xf32>
  %v = hlx.matmul %x, %wv : (tensor<32x4xf32>, tensor<4x4xf32>) -> tensor<32x4xf32>
  %bias = hlx.read @bias : tensor<1x4xf32>
  %rows = hlx.broadcast %bias : tensor<1x4xf32> -> tensor<32x4xf32>
  %biased = hlx.binary add %k, %rows : tensor<32x4xf32>
  %query = hlx.reshape %q : tensor<32x4xf32> -> tensor<1x32x1x4xf32>
  %key = hlx.reshape %biased : tensor<32x4xf32> -> tensor<1x32x1x4xf32>
  %value = hlx.reshape %v : tensor<32x4xf32> -> tensor<1x32x1x4xf32>
  %y, %sum = hlx.attention %query, %key, %value {scale = 1.0} : (tensor<1x32x1x4xf32>, tensor<1x32x1x4xf32>, tensor<1x32x1x4xf32>) -> (tensor<1x32x1x4xf32>, tensor<1x1x32x2xf32>)
  hlx.write @y, %y : tensor<1x32x1x4xf32>
}

// -----

// Gate and up keep their epilogue, and with few rows the copy would cost more than it saves.
// CHECK-LABEL: @declined
// CHECK-NOT: hlx.concat
hlx.buffer input @x : tensor<32x4xf32>
hlx.buffer input @few : tensor<8x16xf32>
hlx.buffer parameter @gate : tensor<4x4xf32>
hlx.buffer parameter @up : tensor<4x4xf32>
hlx.buffer parameter @a : tensor<16x2xf32>
hlx.buffer parameter @b : tensor<16x2xf32>
hlx.buffer output @y : tensor<32x4xf32>
hlx.buffer output @z : tensor<8x2xf32>
hlx.entry @declined {
  %x = hlx.read @x : tensor<32x4xf32>
  %gate = hlx.read @gate : tensor<4x4xf32>
  %up = hlx.read @up : tensor<4x4xf32>
  %g = hlx.matmul %x, %gate : (tensor<32x4xf32>, tensor<4x4xf32>) -> tensor<32x4xf32>
  %u = hlx.matmul %x, %up : (tensor<32x4xf32>, tensor<4x4xf32>) -> tensor<32x4xf32>
  %y = hlx.binary mul %g, %u : tensor<32x4xf32>
  hlx.write @y, %y : tensor<32x4xf32>
  %few = hlx.read @few : tensor<8x16xf32>
  %a = hlx.read @a : tensor<16x2xf32>
  %b = hlx.read @b : tensor<16x2xf32>
  %p = hlx.matmul %few, %a : (tensor<8x16xf32>, tensor<16x2xf32>) -> tensor<8x2xf32>
  %q = hlx.matmul %few, %b : (tensor<8x16xf32>, tensor<16x2xf32>) -> tensor<8x2xf32>
  %z = hlx.binary mul %p, %q : tensor<8x2xf32>
  hlx.write @z, %z : tensor<8x2xf32>
}
