// RUN: hlx-opt --split-input-file --fuse %s | FileCheck %s

// A chain of row reductions, with the maps before, between and after them, is one kernel.
// CHECK-LABEL: hlx.entry @rows
// CHECK:       hlx.kernel row "row_max+row_sum"
// CHECK-NOT:   hlx.kernel
hlx.buffer input @x : tensor<6x40xf32>
hlx.buffer output @y : tensor<6xf32>
hlx.entry @rows {
  %x = hlx.read @x : tensor<6x40xf32>
  %top = hlx.reduce max %x axis 1 : tensor<6x40xf32> -> tensor<6xf32>
  %column = hlx.reshape %top : tensor<6xf32> -> tensor<6x1xf32>
  %spread = hlx.broadcast %column : tensor<6x1xf32> -> tensor<6x40xf32>
  %shifted = hlx.binary sub %x, %spread : tensor<6x40xf32>
  %sum = hlx.reduce sum %shifted axis 1 : tensor<6x40xf32> -> tensor<6xf32>
  %y = hlx.unary exp %sum : tensor<6xf32>
  hlx.write @y, %y : tensor<6xf32>
}

// -----

// Spread down the columns, each row's sum is needed by other rows' threads.
// CHECK-LABEL: hlx.entry @other_axis
// CHECK:       hlx.kernel row "row_sum"
// CHECK:       hlx.kernel map
hlx.buffer input @x : tensor<6x6xf32>
hlx.buffer output @y : tensor<6x6xf32>
hlx.entry @other_axis {
  %x = hlx.read @x : tensor<6x6xf32>
  %sum = hlx.reduce sum %x axis 1 : tensor<6x6xf32> -> tensor<6xf32>
  %row = hlx.reshape %sum : tensor<6xf32> -> tensor<1x6xf32>
  %spread = hlx.broadcast %row : tensor<1x6xf32> -> tensor<6x6xf32>
  %y = hlx.binary sub %x, %spread : tensor<6x6xf32>
  hlx.write @y, %y : tensor<6x6xf32>
}

// -----

// The gradients of a norm's gain and bias are batched, and read the gradient once.
// CHECK-LABEL: hlx.entry @siblings
// CHECK:       hlx.kernel column "column_sum" {{.*}} -> (tensor<4096xf32>, tensor<4096xf32>)
// CHECK-NOT:   hlx.kernel
hlx.buffer input @g : tensor<2048x4096xf32>
hlx.buffer input @x : tensor<2048x4096xf32>
hlx.buffer output @gain : tensor<4096xf32>
hlx.buffer output @bias : tensor<4096xf32>
hlx.entry @siblings {
  %g = hlx.read @g : tensor<2048x4096xf32>
  %x = hlx.read @x : tensor<2048x4096xf32>
  %gx = hlx.binary mul %g, %x : tensor<2048x4096xf32>
  %gain = hlx.reduce sum %gx axis 0 : tensor<2048x4096xf32> -> tensor<4096xf32>
  %bias = hlx.reduce sum %g axis 0 : tensor<2048x4096xf32> -> tensor<4096xf32>
  hlx.write @gain, %gain : tensor<4096xf32>
  hlx.write @bias, %bias : tensor<4096xf32>
}

// -----

// A row kernel can compute any element of its row, as a rotation needs, but none of another row.
// CHECK-LABEL: hlx.entry @partners
// CHECK:       hlx.kernel row "rms_norm"
// CHECK:       hlx.slice {{.*}} axis 1
// CHECK:       hlx.kernel map
// CHECK:       hlx.slice {{.*}} axis 0
hlx.buffer input @x : tensor<6x40xf32>
hlx.buffer output @within : tensor<6x40xf32>
hlx.buffer output @across : tensor<6x40xf32>
hlx.entry @partners {
  %x = hlx.read @x : tensor<6x40xf32>
  %normed, %scale = hlx.norm rms %x epsilon 1.0e-05 : tensor<6x40xf32> -> tensor<6x40xf32>, tensor<6xf32>
  %mirrored = hlx.slice %normed axis 1 start 39 stride -1 : tensor<6x40xf32> -> tensor<6x40xf32>
  %flipped = hlx.slice %normed axis 0 start 5 stride -1 : tensor<6x40xf32> -> tensor<6x40xf32>
  %within = hlx.binary add %normed, %mirrored : tensor<6x40xf32>
  %across = hlx.binary add %normed, %flipped : tensor<6x40xf32>
  hlx.write @within, %within : tensor<6x40xf32>
  hlx.write @across, %across : tensor<6x40xf32>
}
