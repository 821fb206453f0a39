// RUN: hlx-opt --split-input-file --fuse=explain %s 2>%t | FileCheck %s
// RUN: FileCheck %s --check-prefix=REMARK <%t
// RUN: hlx-opt --split-input-file --fuse=all %s | FileCheck %s --check-prefix=ALL

// CHECK-LABEL: hlx.entry @few_rows
// CHECK:       hlx.kernel matmul "layer_norm+matmul"
// CHECK:         hlx.norm layer
// CHECK:         hlx.matmul
// CHECK-NOT:   hlx.kernel
hlx.buffer input @x : tensor<32x256xf32>
hlx.buffer parameter @w : tensor<256x768xf32>
hlx.buffer output @y : tensor<32x768xf32>
hlx.entry @few_rows {
  %x = hlx.read @x : tensor<32x256xf32>
  %w = hlx.read @w : tensor<256x768xf32>
  %n, %scale = hlx.norm layer %x epsilon 1.0e-5 : tensor<32x256xf32> -> tensor<32x256xf32>, tensor<32xf32>
  %y = hlx.matmul %n, %w : (tensor<32x256xf32>, tensor<256x768xf32>) -> tensor<32x768xf32>
  hlx.write @y, %y : tensor<32x768xf32>
}

// -----

// CHECK-LABEL: hlx.entry @one_tile_across
// CHECK:       hlx.kernel matmul "rms_norm+matmul"
// CHECK-NOT:   hlx.kernel
hlx.buffer input @x : tensor<16384x256xf32>
hlx.buffer parameter @w : tensor<256x64xf32>
hlx.buffer output @y : tensor<16384x64xf32>
hlx.entry @one_tile_across {
  %x = hlx.read @x : tensor<16384x256xf32>
  %w = hlx.read @w : tensor<256x64xf32>
  %n, %scale = hlx.norm rms %x epsilon 1.0e-5 : tensor<16384x256xf32> -> tensor<16384x256xf32>, tensor<16384xf32>
  %y = hlx.matmul %n, %w : (tensor<16384x256xf32>, tensor<256x64xf32>) -> tensor<16384x64xf32>
  hlx.write @y, %y : tensor<16384x64xf32>
}

// -----

// With many rows and a wide output, the norm joins the residual add before it instead.
// CHECK-LABEL: hlx.entry @many_rows
// CHECK:       hlx.kernel matmul "matmul"
// CHECK-NOT:     hlx.binary add
// CHECK:       hlx.kernel row "layer_norm"
// CHECK:         hlx.binary add
// CHECK:         hlx.norm layer
// CHECK:       hlx.kernel matmul "matmul"
// REMARK:      remark: declined epilogue: it joins the row reduction that follows instead
// REMARK:      remark: declined norm + projection: 6 tiles across would each reduce 16384 rows of 768 again
// ALL-LABEL:   hlx.entry @many_rows
// ALL:         hlx.kernel matmul "layer_norm+matmul"
hlx.buffer input @x : tensor<16384x768xf32>
hlx.buffer parameter @w : tensor<768x768xf32>
hlx.buffer output @residual : tensor<16384x768xf32>
hlx.buffer output @y : tensor<16384x768xf32>
hlx.entry @many_rows {
  %x = hlx.read @x : tensor<16384x768xf32>
  %w = hlx.read @w : tensor<768x768xf32>
  %p = hlx.matmul %x, %w : (tensor<16384x768xf32>, tensor<768x768xf32>) -> tensor<16384x768xf32>
  %h = hlx.binary add %x, %p : tensor<16384x768xf32>
  %n, %scale = hlx.norm layer %h epsilon 1.0e-5 : tensor<16384x768xf32> -> tensor<16384x768xf32>, tensor<16384xf32>
  %y = hlx.matmul %n, %w : (tensor<16384x768xf32>, tensor<768x768xf32>) -> tensor<16384x768xf32>
  hlx.write @residual, %h : tensor<16384x768xf32>
  hlx.write @y, %y : tensor<16384x768xf32>
}

// -----

// The norm's rows are not the product's rows, so not even `all` can fuse them.
// ALL-LABEL: hlx.entry @other_axis
// ALL:       hlx.kernel row "layer_norm"
// ALL:       hlx.kernel matmul "matmul"
hlx.buffer input @x : tensor<32x32xf32>
hlx.buffer parameter @w : tensor<32x48xf32>
hlx.buffer output @y : tensor<32x48xf32>
hlx.entry @other_axis {
  %x = hlx.read @x : tensor<32x32xf32>
  %w = hlx.read @w : tensor<32x48xf32>
  %n, %scale = hlx.norm layer %x epsilon 1.0e-5 : tensor<32x32xf32> -> tensor<32x32xf32>, tensor<32xf32>
  %t = hlx.transpose %n [1, 0] : tensor<32x32xf32> -> tensor<32x32xf32>
  %y = hlx.matmul %t, %w : (tensor<32x32xf32>, tensor<32x48xf32>) -> tensor<32x48xf32>
  hlx.write @y, %y : tensor<32x48xf32>
}
