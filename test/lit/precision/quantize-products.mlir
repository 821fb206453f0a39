// RUN: hlx-opt %s --split-input-file --quantize-products --verify-diagnostics | FileCheck %s

// The weight is rounded along the axis that each product sums over, and two products share their rounded input.
// CHECK-LABEL: hlx.entry @both_directions
// CHECK: %[[X:.*]] = hlx.read @x
// CHECK: %[[W:.*]] = hlx.read @w
// CHECK: %[[QX:.*]], %[[SX:.*]] = hlx.quantize_rows %[[X]]
// CHECK: %{{.*}}, %[[SW:.*]] = hlx.quantize_rows %[[W]]
// CHECK: hlx.fused_matmul %[[QX]], %{{.*}} scales %[[SX]], %[[SW]]
// CHECK: %{{.*}}, %[[SC:.*]] = hlx.quantize_columns %[[W]]
// CHECK: hlx.fused_matmul %[[QX]], %{{.*}} scales %[[SX]], %[[SC]]
// A weight's gradient has no weight for an operand.
// CHECK: hlx.matmul
hlx.buffer input @x : tensor<8x64xf32>
hlx.buffer frozen @w : tensor<64x64xf32>
hlx.buffer output @y : tensor<64x64xf32>
hlx.entry @both_directions {
  %x = hlx.read @x : tensor<8x64xf32>
  %w = hlx.read @w : tensor<64x64xf32>
  %t = hlx.transpose %w [1, 0] : tensor<64x64xf32> -> tensor<64x64xf32>
  %a = hlx.matmul %x, %t : (tensor<8x64xf32>, tensor<64x64xf32>) -> tensor<8x64xf32>
  %b = hlx.matmul %x, %w : (tensor<8x64xf32>, tensor<64x64xf32>) -> tensor<8x64xf32>
  %c = hlx.transpose %a [1, 0] : tensor<8x64xf32> -> tensor<64x8xf32>
  %y = hlx.matmul %c, %b : (tensor<64x8xf32>, tensor<8x64xf32>) -> tensor<64x64xf32>
  hlx.write @y, %y : tensor<64x64xf32>
}

// -----

// An adapter keeps its floats, and the pass says that nothing was left for it.
// CHECK-LABEL: hlx.entry @adapter
// CHECK-NOT: quantize
// expected-warning @unknown {{--matmul int8 changes nothing}}
hlx.buffer input @x : tensor<8x64xf32>
hlx.buffer parameter @w.lora_A : tensor<64x64xf32>
hlx.buffer output @y : tensor<8x64xf32>
hlx.entry @adapter {
  %x = hlx.read @x : tensor<8x64xf32>
  %a = hlx.read @w.lora_A : tensor<64x64xf32>
  %y = hlx.matmul %x, %a : (tensor<8x64xf32>, tensor<64x64xf32>) -> tensor<8x64xf32>
  hlx.write @y, %y : tensor<8x64xf32>
}

// -----

// An output head's logits are rounded within their chunk's bounds, but the way back through it is not.
// CHECK-LABEL: hlx.entry @head
// CHECK: %[[BOUNDS:.*]] = hlx.read @bounds
// CHECK: hlx.fused_matmul {{.*}} within %[[BOUNDS]]
// CHECK: hlx.cross_entropy
// CHECK-NOT: quantize
// CHECK: hlx.matmul
hlx.buffer input @x : tensor<128x64xf32>
hlx.buffer input @labels : tensor<128xi32>
hlx.buffer input @bounds : tensor<2xi32>
hlx.buffer frozen @head_weight : tensor<64x100xf32>
hlx.buffer output @losses : tensor<128xf32>
hlx.buffer output @back : tensor<128x64xf32>
hlx.entry @head {
  %x = hlx.read @x : tensor<128x64xf32>
  %w = hlx.read @head_weight : tensor<64x100xf32>
  %labels = hlx.read @labels : tensor<128xi32>
  %bounds = hlx.read @bounds : tensor<2xi32>
  %one = hlx.reshape %w : tensor<64x100xf32> -> tensor<1x64x100xf32>
  %logits = hlx.grouped_matmul rows %x, %one, %bounds
      : (tensor<128x64xf32>, tensor<1x64x100xf32>, tensor<2xi32>) -> tensor<128x100xf32>
  %capped = hlx.unary tanh %logits : tensor<128x100xf32>
  %y:2 = hlx.cross_entropy %capped, %labels
      : (tensor<128x100xf32>, tensor<128xi32>) -> (tensor<128xf32>, tensor<128xf32>)
  %t = hlx.transpose %w [1, 0] : tensor<64x100xf32> -> tensor<100x64xf32>
  %back = hlx.matmul %capped, %t : (tensor<128x100xf32>, tensor<100x64xf32>) -> tensor<128x64xf32>
  hlx.write @losses, %y#0 : tensor<128xf32>
  hlx.write @back, %back : tensor<128x64xf32>
}
