// RUN: hlx-opt --split-input-file --fuse=explain %s 2>%t | FileCheck %s
// RUN: FileCheck %s --check-prefix=REMARK <%t
// RUN: hlx-opt --split-input-file --fuse=all %s | FileCheck %s --check-prefix=ALL

// The activation's input is stored anyway, as for a backward pass, so a prologue saves storing the activation.
// CHECK-LABEL: hlx.entry @input_is_kept
// CHECK:       hlx.kernel matmul "matmul" {{.*}} -> tensor<64x96xf32>
// CHECK:       hlx.kernel matmul "gelu+matmul"
hlx.buffer input @x : tensor<64x40xf32>
hlx.buffer parameter @up : tensor<40x96xf32>
hlx.buffer parameter @down : tensor<96x48xf32>
hlx.buffer output @kept : tensor<64x96xf32>
hlx.buffer output @y : tensor<64x48xf32>
hlx.entry @input_is_kept {
  %x = hlx.read @x : tensor<64x40xf32>
  %up = hlx.read @up : tensor<40x96xf32>
  %down = hlx.read @down : tensor<96x48xf32>
  %pre = hlx.matmul %x, %up : (tensor<64x40xf32>, tensor<40x96xf32>) -> tensor<64x96xf32>
  %a = hlx.unary gelu %pre : tensor<64x96xf32>
  %y = hlx.matmul %a, %down : (tensor<64x96xf32>, tensor<96x48xf32>) -> tensor<64x48xf32>
  hlx.write @kept, %pre : tensor<64x96xf32>
  hlx.write @y, %y : tensor<64x48xf32>
}

// -----

// CHECK-LABEL: hlx.entry @input_is_not_kept
// CHECK:       hlx.kernel matmul "matmul+gelu"
// CHECK:       hlx.kernel matmul "matmul"
// REMARK:      remark: declined activation prologue: as an epilogue it stores just as little
hlx.buffer input @x : tensor<64x40xf32>
hlx.buffer parameter @up : tensor<40x96xf32>
hlx.buffer parameter @down : tensor<96x48xf32>
hlx.buffer output @y : tensor<64x48xf32>
hlx.entry @input_is_not_kept {
  %x = hlx.read @x : tensor<64x40xf32>
  %up = hlx.read @up : tensor<40x96xf32>
  %down = hlx.read @down : tensor<96x48xf32>
  %pre = hlx.matmul %x, %up : (tensor<64x40xf32>, tensor<40x96xf32>) -> tensor<64x96xf32>
  %a = hlx.unary gelu %pre : tensor<64x96xf32>
  %y = hlx.matmul %a, %down : (tensor<64x96xf32>, tensor<96x48xf32>) -> tensor<64x48xf32>
  hlx.write @y, %y : tensor<64x48xf32>
}

// -----

// CHECK-LABEL: hlx.entry @many_tiles_across
// CHECK:       hlx.kernel matmul "matmul+gelu" {{.*}} -> (tensor<64x96xf32>, tensor<64x96xf32>)
// CHECK:       hlx.kernel matmul "matmul"
// REMARK:      remark: declined activation prologue: it would be computed 8 times
// ALL-LABEL:   hlx.entry @many_tiles_across
// ALL:         hlx.kernel matmul "gelu+matmul"
hlx.buffer input @x : tensor<64x40xf32>
hlx.buffer parameter @up : tensor<40x96xf32>
hlx.buffer parameter @down : tensor<96x512xf32>
hlx.buffer output @kept : tensor<64x96xf32>
hlx.buffer output @y : tensor<64x512xf32>
hlx.entry @many_tiles_across {
  %x = hlx.read @x : tensor<64x40xf32>
  %up = hlx.read @up : tensor<40x96xf32>
  %down = hlx.read @down : tensor<96x512xf32>
  %pre = hlx.matmul %x, %up : (tensor<64x40xf32>, tensor<40x96xf32>) -> tensor<64x96xf32>
  %a = hlx.unary gelu %pre : tensor<64x96xf32>
  %y = hlx.matmul %a, %down : (tensor<64x96xf32>, tensor<96x512xf32>) -> tensor<64x512xf32>
  hlx.write @kept, %pre : tensor<64x96xf32>
  hlx.write @y, %y : tensor<64x512xf32>
}
