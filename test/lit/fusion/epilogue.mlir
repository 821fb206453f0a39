// RUN: hlx-opt --split-input-file --fuse %s | FileCheck %s
// RUN: hlx-opt --split-input-file --fuse=none %s | FileCheck %s --check-prefix=NONE

// Bias and GELU are the epilogue of the product before them, and the transpose is only an index map.
// CHECK-LABEL: hlx.entry @bias_gelu
// CHECK:       hlx.kernel matmul "matmul+gelu"
// CHECK:         hlx.transpose
// CHECK:         hlx.matmul
// CHECK:         hlx.binary add
// CHECK:         %[[Y:.*]] = hlx.unary gelu
// CHECK-NEXT:    hlx.yield %[[Y]] :
// CHECK-NOT:   hlx.kernel
// NONE-LABEL:  hlx.entry @bias_gelu
// NONE:        hlx.kernel matmul "matmul"
// NONE:        hlx.kernel map "elementwise"
// NONE:        hlx.kernel map "gelu"
hlx.buffer input @x : tensor<24x40xf32>
hlx.buffer parameter @w : tensor<56x40xf32>
hlx.buffer parameter @b : tensor<1x56xf32>
hlx.buffer output @y : tensor<24x56xf32>
hlx.entry @bias_gelu {
  %x = hlx.read @x : tensor<24x40xf32>
  %w = hlx.read @w : tensor<56x40xf32>
  %b = hlx.read @b : tensor<1x56xf32>
  %wt = hlx.transpose %w [1, 0] : tensor<56x40xf32> -> tensor<40x56xf32>
  %p = hlx.matmul %x, %wt : (tensor<24x40xf32>, tensor<40x56xf32>) -> tensor<24x56xf32>
  %bias = hlx.broadcast %b : tensor<1x56xf32> -> tensor<24x56xf32>
  %sum = hlx.binary add %p, %bias : tensor<24x56xf32>
  %y = hlx.unary gelu %sum : tensor<24x56xf32>
  hlx.write @y, %y : tensor<24x56xf32>
}

// -----

// SwiGLU is the epilogue of one of its two products, and the other is stored once.
// CHECK-LABEL: hlx.entry @swiglu
// CHECK:       hlx.kernel matmul "matmul"
// CHECK:       hlx.kernel matmul "matmul+silu"
// CHECK-NOT:   hlx.kernel
hlx.buffer input @x : tensor<24x40xf32>
hlx.buffer parameter @gate : tensor<40x56xf32>
hlx.buffer parameter @up : tensor<40x56xf32>
hlx.buffer output @y : tensor<24x56xf32>
hlx.entry @swiglu {
  %x = hlx.read @x : tensor<24x40xf32>
  %wg = hlx.read @gate : tensor<40x56xf32>
  %wu = hlx.read @up : tensor<40x56xf32>
  %g = hlx.matmul %x, %wg : (tensor<24x40xf32>, tensor<40x56xf32>) -> tensor<24x56xf32>
  %u = hlx.matmul %x, %wu : (tensor<24x40xf32>, tensor<40x56xf32>) -> tensor<24x56xf32>
  %s = hlx.unary silu %g : tensor<24x56xf32>
  %y = hlx.binary mul %s, %u : tensor<24x56xf32>
  hlx.write @y, %y : tensor<24x56xf32>
}

// -----

// The backward pass: the activation's derivative is inside the product that makes its gradient.
// CHECK-LABEL: hlx.entry @slope
// CHECK:       hlx.kernel matmul "matmul+gelu_slope"
// CHECK-NOT:   hlx.kernel
hlx.buffer input @g : tensor<24x40xf32>
hlx.buffer input @pre : tensor<24x56xf32>
hlx.buffer parameter @w : tensor<40x56xf32>
hlx.buffer output @y : tensor<24x56xf32>
hlx.entry @slope {
  %g = hlx.read @g : tensor<24x40xf32>
  %w = hlx.read @w : tensor<40x56xf32>
  %pre = hlx.read @pre : tensor<24x56xf32>
  %p = hlx.matmul %g, %w : (tensor<24x40xf32>, tensor<40x56xf32>) -> tensor<24x56xf32>
  %s = hlx.unary gelu_slope %pre : tensor<24x56xf32>
  %y = hlx.binary mul %p, %s : tensor<24x56xf32>
  hlx.write @y, %y : tensor<24x56xf32>
}

// -----

// A thread has only its own element of the product, so a user that reads it transposed runs apart.
// CHECK-LABEL: hlx.entry @reordered
// CHECK:       hlx.kernel matmul "matmul"
// CHECK:       hlx.kernel map
hlx.buffer input @x : tensor<24x24xf32>
hlx.buffer output @y : tensor<24x24xf32>
hlx.entry @reordered {
  %x = hlx.read @x : tensor<24x24xf32>
  %p = hlx.matmul %x, %x : (tensor<24x24xf32>, tensor<24x24xf32>) -> tensor<24x24xf32>
  %t = hlx.transpose %p [1, 0] : tensor<24x24xf32> -> tensor<24x24xf32>
  %y = hlx.binary add %p, %t : tensor<24x24xf32>
  hlx.write @y, %y : tensor<24x24xf32>
}

// -----

// The sum cannot join the first product, which the second needs: that would be a cycle.
// CHECK-LABEL: hlx.entry @cycle
// CHECK:       hlx.kernel matmul
// CHECK-NOT:     hlx.binary add
// CHECK:       hlx.kernel matmul
// CHECK:         hlx.binary add
// CHECK-NOT:   hlx.kernel
hlx.buffer input @x : tensor<24x24xf32>
hlx.buffer output @y : tensor<24x24xf32>
hlx.entry @cycle {
  %x = hlx.read @x : tensor<24x24xf32>
  %p = hlx.matmul %x, %x : (tensor<24x24xf32>, tensor<24x24xf32>) -> tensor<24x24xf32>
  %q = hlx.matmul %p, %x : (tensor<24x24xf32>, tensor<24x24xf32>) -> tensor<24x24xf32>
  %y = hlx.binary add %p, %q : tensor<24x24xf32>
  hlx.write @y, %y : tensor<24x24xf32>
}

// -----

// A residual costs fewer bytes in the row kernel that follows, also where another stored value lies in between.
// CHECK-LABEL: hlx.entry @residual
// CHECK:       hlx.kernel matmul
// CHECK-NOT:     hlx.binary
// CHECK:       hlx.kernel row
// CHECK:         hlx.binary add
// CHECK-NOT:   hlx.kernel
hlx.buffer input @x : tensor<24x24xf32>
hlx.buffer input @skipped : tensor<24x24xf32>
hlx.buffer output @sum : tensor<24x24xf32>
hlx.buffer output @squares : tensor<24x24xf32>
hlx.buffer output @totals : tensor<24xf32>
hlx.entry @residual {
  %x = hlx.read @x : tensor<24x24xf32>
  %skipped = hlx.read @skipped : tensor<24x24xf32>
  %p = hlx.matmul %x, %x : (tensor<24x24xf32>, tensor<24x24xf32>) -> tensor<24x24xf32>
  %sum = hlx.binary add %p, %skipped : tensor<24x24xf32>
  %squares = hlx.binary mul %sum, %sum : tensor<24x24xf32>
  %totals = hlx.reduce sum %squares axis 1 : tensor<24x24xf32> -> tensor<24xf32>
  hlx.write @sum, %sum : tensor<24x24xf32>
  hlx.write @squares, %squares : tensor<24x24xf32>
  hlx.write @totals, %totals : tensor<24xf32>
}
