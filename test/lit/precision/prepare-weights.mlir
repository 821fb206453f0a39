// RUN: hlx-opt %s --split-input-file --quantize-products --prepare-weights | FileCheck %s

// Two entries share the copy for the forward product, and the two copies take the bytes of the 16-bit weight.
// CHECK-LABEL: hlx.entry @forward
// CHECK-NOT:   hlx.read @w :
// CHECK:       hlx.read @w.integers
// CHECK-LABEL: hlx.entry @gradients
// CHECK-NOT:   hlx.read @w :
// CHECK:       hlx.read @w.integers
// CHECK-NOT:   hlx.quantize_columns
// CHECK-LABEL: hlx.entry @prepare.w
// CHECK:       %[[INTEGERS:.*]], %[[SCALES:.*]] = hlx.quantize_rows
// CHECK:       hlx.write @w.integers, %[[INTEGERS]]
// CHECK:       hlx.write @w.scales, %[[SCALES]]
// CHECK:       hlx.quantize_columns
// CHECK-NOT:   hlx.quantize
hlx.buffer input @x : tensor<8x64xf16>
hlx.buffer frozen @w : tensor<64x64xf16>
hlx.buffer output @y : tensor<8x64xf16>
hlx.entry @forward {
  %x = hlx.read @x : tensor<8x64xf16>
  %w = hlx.read @w : tensor<64x64xf16>
  %t = hlx.transpose %w [1, 0] : tensor<64x64xf16> -> tensor<64x64xf16>
  %y = hlx.matmul %x, %t : (tensor<8x64xf16>, tensor<64x64xf16>) -> tensor<8x64xf16>
  hlx.write @y, %y : tensor<8x64xf16>
}
hlx.entry @gradients {
  %x = hlx.read @x : tensor<8x64xf16>
  %w = hlx.read @w : tensor<64x64xf16>
  %t = hlx.transpose %w [1, 0] : tensor<64x64xf16> -> tensor<64x64xf16>
  %a = hlx.matmul %x, %t : (tensor<8x64xf16>, tensor<64x64xf16>) -> tensor<8x64xf16>
  %y = hlx.matmul %a, %w : (tensor<8x64xf16>, tensor<64x64xf16>) -> tensor<8x64xf16>
  hlx.write @y, %y : tensor<8x64xf16>
}

// -----

// A weight that trains, one whose blocks are smaller than a copy, and one that is also read whole. Only the second
// gets anything: the scales of its columns.
// CHECK-LABEL: hlx.entry @near_misses
// CHECK:       hlx.fused_matmul
// CHECK:       %[[KNOWN:.*]] = hlx.read @blocks.scales
// CHECK:       hlx.quantize_columns %{{.*}}, %[[KNOWN]]
// CHECK-COUNT-2: hlx.fused_matmul
// CHECK-NOT:   hlx.entry
// CHECK:       hlx.entry @prepare.blocks
// CHECK-NOT:   hlx.write
// CHECK:       hlx.write @blocks.scales
// CHECK-NOT:   hlx.entry
hlx.buffer input @x : tensor<8x64xf32>
hlx.buffer parameter @trained : tensor<64x64xf32>
hlx.buffer frozen @blocks : tensor<64x36xi8> {encoding = "q4_0"}
hlx.buffer frozen @shown : tensor<64x64xf32>
hlx.buffer output @y : tensor<8x64xf32>
hlx.buffer output @copy : tensor<64x64xf32>
hlx.entry @near_misses {
  %x = hlx.read @x : tensor<8x64xf32>
  %trained = hlx.read @trained : tensor<64x64xf32>
  %blocks = hlx.read @blocks : tensor<64x36xi8>
  %decoded = hlx.dequantize "q4_0" %blocks : (tensor<64x36xi8>) -> tensor<64x64xf32>
  %shown = hlx.read @shown : tensor<64x64xf32>
  %a = hlx.matmul %x, %trained : (tensor<8x64xf32>, tensor<64x64xf32>) -> tensor<8x64xf32>
  %b = hlx.matmul %a, %decoded : (tensor<8x64xf32>, tensor<64x64xf32>) -> tensor<8x64xf32>
  %y = hlx.matmul %b, %shown : (tensor<8x64xf32>, tensor<64x64xf32>) -> tensor<8x64xf32>
  hlx.write @y, %y : tensor<8x64xf32>
  hlx.write @copy, %shown : tensor<64x64xf32>
}
