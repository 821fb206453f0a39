// RUN: hlx-opt %s --split-input-file --join-projections=target=coopmat | FileCheck %s
// RUN: hlx-opt %s --split-input-file --join-projections=target=coopmat --fuse=target=coopmat \
// RUN:   | FileCheck %s --check-prefix=FUSED
// RUN: hlx-opt %s --split-input-file --join-projections=target=portable | FileCheck %s --check-prefix=APART

// APART-NOT: {{within|hlx.unzip}}

// The activation stands between the two products, and moves behind them.
// CHECK:       hlx.buffer frozen @gate {{.*}}within = @gate.joined
// CHECK:       hlx.buffer frozen @up {{.*}}offset = 1536 {{.*}}within = @gate.joined
// CHECK-LABEL: hlx.entry @gate_with_one_adapter
// CHECK:       hlx.read @gate.joined : tensor<96x32xf16>
// CHECK:       hlx.pad {{.*}} start 48 {{.*}} -> tensor<96x8xf16>
// CHECK:       %[[BOTH:.*]] = hlx.fused_matmul {{.*}} -> tensor<16x96xf16>
// CHECK-NEXT:  %[[GATE:.*]], %[[UP:.*]] = hlx.unzip %[[BOTH]]
// CHECK-NEXT:  %[[ACTIVE:.*]] = hlx.unary silu %[[GATE]]
// CHECK-NEXT:  hlx.binary mul %[[ACTIVE]], %[[UP]]
// FUSED-LABEL: hlx.entry @gate_with_one_adapter
// FUSED:       hlx.kernel matmul "matmul+thin+unzip+silu" {{.*}} -> tensor<16x48xf16> {
// FUSED-NOT:   hlx.kernel
hlx.buffer input @x : tensor<16x32xf16>
hlx.buffer input @low : tensor<16x8xf16>
hlx.buffer input @second : tensor<8x48xf16>
hlx.buffer frozen @gate : tensor<48x32xf16>
hlx.buffer frozen @up : tensor<48x32xf16>
hlx.buffer output @y : tensor<16x48xf16>
hlx.entry @gate_with_one_adapter {
  %x = hlx.read @x : tensor<16x32xf16>
  %gate = hlx.read @gate : tensor<48x32xf16>
  %v = hlx.transpose %gate [1, 0] : tensor<48x32xf16> -> tensor<32x48xf16>
  %g = hlx.matmul %x, %v : (tensor<16x32xf16>, tensor<32x48xf16>) -> tensor<16x48xf16>
  %active = hlx.unary silu %g : tensor<16x48xf16>
  %up = hlx.read @up : tensor<48x32xf16>
  %w = hlx.transpose %up [1, 0] : tensor<48x32xf16> -> tensor<32x48xf16>
  %low = hlx.read @low : tensor<16x8xf16>
  %second = hlx.read @second : tensor<8x48xf16>
  %u = hlx.fused_matmul %x, %w plus %low, %second
      : (tensor<16x32xf16>, tensor<32x48xf16>, tensor<16x8xf16>, tensor<8x48xf16>) -> tensor<16x48xf16>
  %y = hlx.binary mul %active, %u : tensor<16x48xf16>
  hlx.write @y, %y : tensor<16x48xf16>
}

// -----

// FUSED-LABEL: hlx.buffer input @many
hlx.buffer input @many : tensor<64x16xf16>
hlx.buffer input @few : tensor<8x16xf16>
hlx.buffer parameter @gate : tensor<16x24xf16>
hlx.buffer parameter @up : tensor<16x24xf16>
hlx.buffer output @y : tensor<64x24xf16>
hlx.buffer output @z : tensor<8x24xf16>

// CHECK-LABEL: hlx.entry @trained_with_many_rows
// CHECK:       hlx.concat {{.*}} -> tensor<16x48xf16>
// CHECK:       %[[COPY:.*]] = hlx.reshape {{.*}} {hlx.stored} {{.*}} -> tensor<16x48xf16>
// CHECK-NEXT:  %[[BOTH:.*]] = hlx.matmul %{{.*}}, %[[COPY]]
// CHECK-NEXT:  hlx.unzip %[[BOTH]]
hlx.entry @trained_with_many_rows {
  %x = hlx.read @many : tensor<64x16xf16>
  %v = hlx.read @gate : tensor<16x24xf16>
  %w = hlx.read @up : tensor<16x24xf16>
  %g = hlx.matmul %x, %v : (tensor<64x16xf16>, tensor<16x24xf16>) -> tensor<64x24xf16>
  %u = hlx.matmul %x, %w : (tensor<64x16xf16>, tensor<16x24xf16>) -> tensor<64x24xf16>
  %y = hlx.binary mul %g, %u : tensor<64x24xf16>
  hlx.write @y, %y : tensor<64x24xf16>
}

// CHECK-LABEL:   hlx.entry @trained_with_few_rows
// CHECK-COUNT-2: hlx.matmul
// CHECK-NOT:     hlx.unzip
hlx.entry @trained_with_few_rows {
  %x = hlx.read @few : tensor<8x16xf16>
  %v = hlx.read @gate : tensor<16x24xf16>
  %w = hlx.read @up : tensor<16x24xf16>
  %g = hlx.matmul %x, %v : (tensor<8x16xf16>, tensor<16x24xf16>) -> tensor<8x24xf16>
  %u = hlx.matmul %x, %w : (tensor<8x16xf16>, tensor<16x24xf16>) -> tensor<8x24xf16>
  %z = hlx.binary mul %g, %u : tensor<8x24xf16>
  hlx.write @z, %z : tensor<8x24xf16>
}

// -----

// CHECK:       hlx.buffer frozen @query {{.*}}within = @query.joined
hlx.buffer input @x : tensor<16x32xf16>
hlx.buffer input @low : tensor<16x8xf16>
hlx.buffer input @second : tensor<8x16xf16>
hlx.buffer frozen @query : tensor<32x32xf16>
hlx.buffer frozen @key : tensor<16x32xf16>
hlx.buffer output @y : tensor<16x32xf16>
hlx.buffer output @z : tensor<16x16xf16>

// CHECK-LABEL: hlx.entry @without_a_gate
// CHECK:       %[[BOTH:.*]] = hlx.matmul {{.*}} -> tensor<16x48xf16>
// CHECK-NEXT:  hlx.slice %[[BOTH]] axis 1 start 0
// CHECK-NEXT:  hlx.slice %[[BOTH]] axis 1 start 32
hlx.entry @without_a_gate {
  %x = hlx.read @x : tensor<16x32xf16>
  %query = hlx.read @query : tensor<32x32xf16>
  %key = hlx.read @key : tensor<16x32xf16>
  %v = hlx.transpose %query [1, 0] : tensor<32x32xf16> -> tensor<32x32xf16>
  %w = hlx.transpose %key [1, 0] : tensor<16x32xf16> -> tensor<32x16xf16>
  %q = hlx.matmul %x, %v : (tensor<16x32xf16>, tensor<32x32xf16>) -> tensor<16x32xf16>
  %k = hlx.matmul %x, %w : (tensor<16x32xf16>, tensor<32x16xf16>) -> tensor<16x16xf16>
  %y = hlx.unary neg %q : tensor<16x32xf16>
  %z = hlx.unary neg %k : tensor<16x16xf16>
  hlx.write @y, %y : tensor<16x32xf16>
  hlx.write @z, %z : tensor<16x16xf16>
}

// CHECK-LABEL: hlx.entry @with_an_adapter_and_no_gate
// CHECK-NOT:   joined
hlx.entry @with_an_adapter_and_no_gate {
  %x = hlx.read @x : tensor<16x32xf16>
  %query = hlx.read @query : tensor<32x32xf16>
  %key = hlx.read @key : tensor<16x32xf16>
  %low = hlx.read @low : tensor<16x8xf16>
  %second = hlx.read @second : tensor<8x16xf16>
  %v = hlx.transpose %query [1, 0] : tensor<32x32xf16> -> tensor<32x32xf16>
  %w = hlx.transpose %key [1, 0] : tensor<16x32xf16> -> tensor<32x16xf16>
  %q = hlx.matmul %x, %v : (tensor<16x32xf16>, tensor<32x32xf16>) -> tensor<16x32xf16>
  %k = hlx.fused_matmul %x, %w plus %low, %second
      : (tensor<16x32xf16>, tensor<32x16xf16>, tensor<16x8xf16>, tensor<8x16xf16>) -> tensor<16x16xf16>
  %y = hlx.unary neg %q : tensor<16x32xf16>
  %z = hlx.unary neg %k : tensor<16x16xf16>
  hlx.write @y, %y : tensor<16x32xf16>
  hlx.write @z, %z : tensor<16x16xf16>
}

// -----

// The second product's adapter reads the first one's result.
// CHECK-LABEL: hlx.buffer input @x
// CHECK-NOT:   {{within|hlx.unzip}}
hlx.buffer input @x : tensor<16x32xf16>
hlx.buffer input @second : tensor<16x16xf16>
hlx.buffer frozen @gate : tensor<16x32xf16>
hlx.buffer frozen @up : tensor<16x32xf16>
hlx.buffer output @y : tensor<16x16xf16>
hlx.entry @one_from_the_other {
  %x = hlx.read @x : tensor<16x32xf16>
  %gate = hlx.read @gate : tensor<16x32xf16>
  %up = hlx.read @up : tensor<16x32xf16>
  %second = hlx.read @second : tensor<16x16xf16>
  %v = hlx.transpose %gate [1, 0] : tensor<16x32xf16> -> tensor<32x16xf16>
  %w = hlx.transpose %up [1, 0] : tensor<16x32xf16> -> tensor<32x16xf16>
  %g = hlx.matmul %x, %v : (tensor<16x32xf16>, tensor<32x16xf16>) -> tensor<16x16xf16>
  %u = hlx.fused_matmul %x, %w plus %g, %second
      : (tensor<16x32xf16>, tensor<32x16xf16>, tensor<16x16xf16>, tensor<16x16xf16>) -> tensor<16x16xf16>
  %y = hlx.binary mul %g, %u : tensor<16x16xf16>
  hlx.write @y, %y : tensor<16x16xf16>
}

// -----

// CHECK-LABEL: hlx.buffer input @rows
// CHECK-NOT:   within
hlx.buffer input @rows : tensor<16x32xf16>
hlx.buffer frozen @gate : tensor<16x32xf16>
hlx.buffer frozen @up : tensor<16x32xf16>
hlx.buffer output @y : tensor<16x16xf16>
hlx.entry @prepare.gate {
}
hlx.entry @prepared_by_itself {
  %x = hlx.read @rows : tensor<16x32xf16>
  %gate = hlx.read @gate : tensor<16x32xf16>
  %up = hlx.read @up : tensor<16x32xf16>
  %v = hlx.transpose %gate [1, 0] : tensor<16x32xf16> -> tensor<32x16xf16>
  %w = hlx.transpose %up [1, 0] : tensor<16x32xf16> -> tensor<32x16xf16>
  %g = hlx.matmul %x, %v : (tensor<16x32xf16>, tensor<32x16xf16>) -> tensor<16x16xf16>
  %u = hlx.matmul %x, %w : (tensor<16x32xf16>, tensor<32x16xf16>) -> tensor<16x16xf16>
  %y = hlx.binary mul %g, %u : tensor<16x16xf16>
  hlx.write @y, %y : tensor<16x16xf16>
}
