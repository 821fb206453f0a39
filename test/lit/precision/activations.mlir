// RUN: hlx-opt --split-input-file --assign-precision=coopmat %s | FileCheck %s
// RUN: hlx-opt --split-input-file --assign-precision=coopmat2 %s | FileCheck %s --check-prefix=BF16
// RUN: hlx-opt --split-input-file --assign-precision=portable %s | FileCheck %s --check-prefix=F32
// F32-NOT: f16

// Operands and the activation are f16; the residual and the output are not. A parameter gets an f16 copy, which
// `update` and `prepare` write, and a frozen weight needs no f32 at all.
// CHECK:       hlx.buffer parameter @up : tensor<8x16xf32>
// CHECK:       hlx.buffer frozen @down : tensor<16x8xf16> {encoding = "f16"}
// CHECK:       hlx.buffer internal @up.operand : tensor<8x16xf16>
// CHECK-LABEL: hlx.entry @forward
// CHECK:         hlx.read @up.operand
// CHECK:         hlx.matmul {{.*}} (tensor<6x8xf16>, tensor<8x16xf16>) -> tensor<6x16xf16>
// CHECK:         hlx.unary gelu {{.*}} tensor<6x16xf16>
// CHECK:         hlx.matmul {{.*}} (tensor<6x16xf16>, tensor<16x8xf16>) -> tensor<6x8xf32>
// CHECK:         hlx.binary add {{.*}} tensor<6x8xf32>
// CHECK-LABEL: hlx.entry @update
// CHECK:         hlx.write @up, %[[NEW:.*]] :
// CHECK:         %[[COPY:.*]] = hlx.cast %[[NEW]]
// CHECK:         hlx.write @up.operand, %[[COPY]]
// CHECK-LABEL: hlx.entry @prepare
// CHECK:         hlx.write @up.operand
// BF16:          hlx.matmul {{.*}} (tensor<6x8xbf16>, tensor<8x16xbf16>) -> tensor<6x16xbf16>
hlx.buffer input @x : tensor<6x8xf32>
hlx.buffer parameter @up : tensor<8x16xf32>
hlx.buffer frozen @down : tensor<16x8xf32>
hlx.buffer output @y : tensor<6x8xf32>
hlx.entry @forward {
  %x = hlx.read @x : tensor<6x8xf32>
  %up = hlx.read @up : tensor<8x16xf32>
  %down = hlx.read @down : tensor<16x8xf32>
  %pre = hlx.matmul %x, %up : (tensor<6x8xf32>, tensor<8x16xf32>) -> tensor<6x16xf32>
  %a = hlx.unary gelu %pre : tensor<6x16xf32>
  %p = hlx.matmul %a, %down : (tensor<6x16xf32>, tensor<16x8xf32>) -> tensor<6x8xf32>
  %y = hlx.binary add %x, %p : tensor<6x8xf32>
  hlx.write @y, %y : tensor<6x8xf32>
}
hlx.entry @update {
  %up = hlx.read @up : tensor<8x16xf32>
  %new = hlx.unary neg %up : tensor<8x16xf32>
  hlx.write @up, %new : tensor<8x16xf32>
}

// -----

// A mask of -3.4e38 would overflow in f16, so the masked scores are f32.
// CHECK-LABEL: hlx.entry @masked
// CHECK:         hlx.matmul {{.*}} -> tensor<6x6xf16>
// CHECK:         hlx.binary add {{.*}} tensor<6x6xf32>
hlx.buffer input @x : tensor<6x6xf32>
hlx.buffer input @mask : tensor<6x6xf32>
hlx.buffer output @y : tensor<6x6xf32>
hlx.entry @masked {
  %x = hlx.read @x : tensor<6x6xf32>
  %mask = hlx.read @mask : tensor<6x6xf32>
  %p = hlx.matmul %x, %x : (tensor<6x6xf32>, tensor<6x6xf32>) -> tensor<6x6xf32>
  %s = hlx.binary add %p, %mask : tensor<6x6xf32>
  %y = hlx.softmax %s : tensor<6x6xf32> -> tensor<6x6xf32>
  hlx.write @y, %y : tensor<6x6xf32>
}

// -----

// A sum of columns reads the copy that a product needs anyway, and adds in f32.
// CHECK-LABEL: hlx.entry @bias_gradient
// CHECK:         %[[COPY:.*]] = hlx.cast {{.*}} -> tensor<6x8xf16>
// CHECK:         %[[WIDE:.*]] = hlx.cast %[[COPY]] {{.*}} -> tensor<6x8xf32>
// CHECK:         hlx.matmul %[[COPY]]
// CHECK:         hlx.reduce sum %[[WIDE]]
hlx.buffer input @x : tensor<6x8xf32>
hlx.buffer parameter @w : tensor<8x16xf32>
hlx.buffer output @y : tensor<6x16xf32>
hlx.buffer output @sums : tensor<8xf32>
hlx.entry @bias_gradient {
  %x = hlx.read @x : tensor<6x8xf32>
  %w = hlx.read @w : tensor<8x16xf32>
  %y = hlx.matmul %x, %w : (tensor<6x8xf32>, tensor<8x16xf32>) -> tensor<6x16xf32>
  %sums = hlx.reduce sum %x axis 0 : tensor<6x8xf32> -> tensor<8xf32>
  hlx.write @y, %y : tensor<6x16xf32>
  hlx.write @sums, %sums : tensor<8xf32>
}

// -----

// A constant for each column is a bias, unless it is as large as a mask's.
// CHECK-LABEL: hlx.entry @constant_bias
// CHECK:         hlx.binary add {{.*}} tensor<6x2xf16>
// CHECK:         hlx.binary add {{.*}} tensor<6x2xf32>
hlx.buffer input @x : tensor<6x2xf32>
hlx.buffer parameter @w : tensor<2x2xf32>
hlx.buffer output @y : tensor<6x2xf32>
hlx.entry @constant_bias {
  %x = hlx.read @x : tensor<6x2xf32>
  %w = hlx.read @w : tensor<2x2xf32>
  %small = hlx.constant dense<[[0.5, -3.0]]> : tensor<1x2xf32>
  %large = hlx.constant dense<[[0.0, -1.0e9]]> : tensor<1x2xf32>
  %bias = hlx.broadcast %small : tensor<1x2xf32> -> tensor<6x2xf32>
  %mask = hlx.broadcast %large : tensor<1x2xf32> -> tensor<6x2xf32>
  %p = hlx.matmul %x, %w : (tensor<6x2xf32>, tensor<2x2xf32>) -> tensor<6x2xf32>
  %biased = hlx.binary add %p, %bias : tensor<6x2xf32>
  %masked = hlx.binary add %biased, %mask : tensor<6x2xf32>
  %y = hlx.matmul %masked, %w : (tensor<6x2xf32>, tensor<2x2xf32>) -> tensor<6x2xf32>
  hlx.write @y, %y : tensor<6x2xf32>
}
