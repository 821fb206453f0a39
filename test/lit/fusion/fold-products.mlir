// RUN: hlx-opt %s --fold-products=target=coopmat | FileCheck %s
// RUN: hlx-opt %s --fold-products=target=portable | FileCheck %s --check-prefix=APART
// RUN: hlx-opt %s "--fold-products=target=coopmat tune=thin_depth=4" | FileCheck %s --check-prefix=APART

// APART-NOT: fused_matmul

hlx.buffer input @x : tensor<32x64xf16>
hlx.buffer input @w : tensor<64x48xf16>
hlx.buffer input @low : tensor<32x8xf16>
hlx.buffer input @up : tensor<8x48xf16>
hlx.buffer input @residual : tensor<32x48xf16>
hlx.buffer output @y : tensor<32x48xf16>
hlx.buffer output @z : tensor<32x48xf16>

// The two need not be neighbours in the sum.
// CHECK-LABEL: hlx.entry @folds
// CHECK: %[[LOW:.*]] = hlx.read @low
// CHECK: %[[UP:.*]] = hlx.read @up
// CHECK: %[[RESIDUAL:.*]] = hlx.read @residual
// CHECK-NEXT: %[[BOTH:.*]] = hlx.fused_matmul %{{.*}} plus %[[LOW]], %[[UP]]
// CHECK-NEXT: hlx.binary add %[[BOTH]], %[[RESIDUAL]]
hlx.entry @folds {
  %x = hlx.read @x : tensor<32x64xf16>
  %w = hlx.read @w : tensor<64x48xf16>
  %low = hlx.read @low : tensor<32x8xf16>
  %up = hlx.read @up : tensor<8x48xf16>
  %residual = hlx.read @residual : tensor<32x48xf16>
  %wide = hlx.matmul %x, %w : (tensor<32x64xf16>, tensor<64x48xf16>) -> tensor<32x48xf16>
  %sum = hlx.binary add %wide, %residual : tensor<32x48xf16>
  %thin = hlx.matmul %low, %up : (tensor<32x8xf16>, tensor<8x48xf16>) -> tensor<32x48xf16>
  %y = hlx.binary add %sum, %thin : tensor<32x48xf16>
  hlx.write @y, %y : tensor<32x48xf16>
}

// CHECK-LABEL: hlx.entry @second_user
// CHECK-NOT: fused_matmul
hlx.entry @second_user {
  %x = hlx.read @x : tensor<32x64xf16>
  %w = hlx.read @w : tensor<64x48xf16>
  %low = hlx.read @low : tensor<32x8xf16>
  %up = hlx.read @up : tensor<8x48xf16>
  %wide = hlx.matmul %x, %w : (tensor<32x64xf16>, tensor<64x48xf16>) -> tensor<32x48xf16>
  %thin = hlx.matmul %low, %up : (tensor<32x8xf16>, tensor<8x48xf16>) -> tensor<32x48xf16>
  %y = hlx.binary add %wide, %thin : tensor<32x48xf16>
  hlx.write @y, %y : tensor<32x48xf16>
  hlx.write @z, %wide : tensor<32x48xf16>
}
