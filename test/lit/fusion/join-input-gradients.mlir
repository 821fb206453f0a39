// RUN: hlx-opt %s --split-input-file --join-input-gradients=target=coopmat | FileCheck %s
// RUN: hlx-opt %s --split-input-file --join-input-gradients=target=portable | FileCheck %s --check-prefix=APART

// APART-NOT: within

// The second operand is made after the first is read, and moves up. The other reader gets a slice.
// CHECK:       hlx.buffer frozen @v {{.*}}within = @v.joined
// CHECK:       hlx.buffer frozen @w {{.*}}offset = 576 {{.*}}within = @v.joined
// CHECK:       hlx.buffer frozen @v.joined : tensor<48x36xi8> {encoding = "q4_0"}
// CHECK-LABEL: hlx.entry @joins
// CHECK:       %[[B:.*]] = hlx.unary tanh
// CHECK-NEXT:  %[[BOTH:.*]] = hlx.concat %{{.*}}, %[[B]] axis 1
// CHECK-NEXT:  %[[A:.*]] = hlx.slice %[[BOTH]] axis 1 start 0
// CHECK:       hlx.unary neg %[[A]]
// CHECK:       %[[BLOCKS:.*]] = hlx.read @v.joined
// CHECK-NEXT:  %[[WEIGHT:.*]] = hlx.dequantize "q4_0" %[[BLOCKS]]
// CHECK-NEXT:  %[[SUM:.*]] = hlx.matmul %[[BOTH]], %[[WEIGHT]]
// CHECK-NEXT:  hlx.write @y, %[[SUM]]
hlx.buffer input @a : tensor<8x16xf32>
hlx.buffer input @b : tensor<8x32xf32>
hlx.buffer frozen @v : tensor<16x36xi8> {encoding = "q4_0"}
hlx.buffer frozen @w : tensor<32x36xi8> {encoding = "q4_0"}
hlx.buffer output @y : tensor<8x64xf32>
hlx.buffer output @z : tensor<8x16xf32>
hlx.entry @joins {
  %a = hlx.read @a : tensor<8x16xf32>
  %z = hlx.unary neg %a : tensor<8x16xf32>
  %v_blocks = hlx.read @v : tensor<16x36xi8>
  %v = hlx.dequantize "q4_0" %v_blocks : (tensor<16x36xi8>) -> tensor<16x64xf32>
  %first = hlx.matmul %a, %v : (tensor<8x16xf32>, tensor<16x64xf32>) -> tensor<8x64xf32>
  %input = hlx.read @b : tensor<8x32xf32>
  %b = hlx.unary tanh %input : tensor<8x32xf32>
  %w_blocks = hlx.read @w : tensor<32x36xi8>
  %w = hlx.dequantize "q4_0" %w_blocks : (tensor<32x36xi8>) -> tensor<32x64xf32>
  %second = hlx.matmul %b, %w : (tensor<8x32xf32>, tensor<32x64xf32>) -> tensor<8x64xf32>
  %y = hlx.binary add %first, %second : tensor<8x64xf32>
  hlx.write @y, %y : tensor<8x64xf32>
  hlx.write @z, %z : tensor<8x16xf32>
}

// -----

// CHECK-NOT:   within
hlx.buffer input @a : tensor<8x32xf32>
hlx.buffer input @b : tensor<8x32xf32>
hlx.buffer frozen @v : tensor<32x32xf32>
hlx.buffer frozen @w : tensor<32x32xf32>
hlx.buffer frozen @blocks : tensor<32x18xi8> {encoding = "q4_0"}
hlx.buffer parameter @trained : tensor<32x32xf32>
hlx.buffer output @y : tensor<8x32xf32>

// CHECK-LABEL: hlx.entry @other_encoding_and_trained
// CHECK-NOT:   hlx.concat
hlx.entry @other_encoding_and_trained {
  %a = hlx.read @a : tensor<8x32xf32>
  %b = hlx.read @b : tensor<8x32xf32>
  %v = hlx.read @v : tensor<32x32xf32>
  %blocks = hlx.read @blocks : tensor<32x18xi8>
  %decoded = hlx.dequantize "q4_0" %blocks : (tensor<32x18xi8>) -> tensor<32x32xf32>
  %trained = hlx.read @trained : tensor<32x32xf32>
  %first = hlx.matmul %a, %v : (tensor<8x32xf32>, tensor<32x32xf32>) -> tensor<8x32xf32>
  %second = hlx.matmul %b, %decoded : (tensor<8x32xf32>, tensor<32x32xf32>) -> tensor<8x32xf32>
  %third = hlx.matmul %b, %trained : (tensor<8x32xf32>, tensor<32x32xf32>) -> tensor<8x32xf32>
  %sum = hlx.binary add %first, %second : tensor<8x32xf32>
  %y = hlx.binary add %sum, %third : tensor<8x32xf32>
  hlx.write @y, %y : tensor<8x32xf32>
}

// CHECK-LABEL: hlx.entry @one_from_the_other
// CHECK-NOT:   hlx.concat
hlx.entry @one_from_the_other {
  %a = hlx.read @a : tensor<8x32xf32>
  %b = hlx.unary tanh %a : tensor<8x32xf32>
  %v = hlx.read @v : tensor<32x32xf32>
  %w = hlx.read @w : tensor<32x32xf32>
  %first = hlx.matmul %a, %v : (tensor<8x32xf32>, tensor<32x32xf32>) -> tensor<8x32xf32>
  %second = hlx.matmul %b, %w : (tensor<8x32xf32>, tensor<32x32xf32>) -> tensor<8x32xf32>
  %y = hlx.binary add %first, %second : tensor<8x32xf32>
  hlx.write @y, %y : tensor<8x32xf32>
}
