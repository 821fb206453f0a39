// RUN: hlx-opt --split-input-file --legalize %s | FileCheck %s
// RUN: hlx-opt --split-input-file --legalize=none %s | FileCheck %s --check-prefix=NONE

// CHECK-LABEL: hlx.entry @short_table
// CHECK:         hlx.matmul {{.*}} (tensor<260x512xf32>, tensor<512x32xf32>)
// CHECK-NOT:     hlx.scatter
// CHECK-LABEL: hlx.entry @long_table
// CHECK:         hlx.scatter add
hlx.buffer input @ids : tensor<1x512xi32>
hlx.buffer input @updates : tensor<1x512x32xf32>
hlx.buffer state @short : tensor<1x260x32xf32>
hlx.buffer state @long : tensor<1x50257x32xf32>
hlx.entry @short_table {
  %base = hlx.read @short : tensor<1x260x32xf32>
  %ids = hlx.read @ids : tensor<1x512xi32>
  %updates = hlx.read @updates : tensor<1x512x32xf32>
  %y = hlx.scatter add %base, %ids, %updates : (tensor<1x260x32xf32>, tensor<1x512xi32>, tensor<1x512x32xf32>) -> tensor<1x260x32xf32>
  hlx.write @short, %y : tensor<1x260x32xf32>
}
hlx.entry @long_table {
  %base = hlx.read @long : tensor<1x50257x32xf32>
  %ids = hlx.read @ids : tensor<1x512xi32>
  %updates = hlx.read @updates : tensor<1x512x32xf32>
  %y = hlx.scatter add %base, %ids, %updates : (tensor<1x50257x32xf32>, tensor<1x512xi32>, tensor<1x512x32xf32>) -> tensor<1x50257x32xf32>
  hlx.write @long, %y : tensor<1x50257x32xf32>
}

// -----

// CHECK-LABEL: hlx.entry @usual_head
// CHECK:         hlx.attention
// CHECK-LABEL: hlx.entry @huge_head
// CHECK-NOT:     hlx.attention
// CHECK:         hlx.matmul
// NONE-LABEL:  hlx.entry @usual_head
// NONE-NOT:      hlx.attention
hlx.buffer state @usual : tensor<1x8x1x256xf32>
hlx.buffer state @huge : tensor<1x8x1x520xf32>
hlx.entry @usual_head {
  %x = hlx.read @usual : tensor<1x8x1x256xf32>
  %y:2 = hlx.attention %x, %x, %x {scale = 0.5} : (tensor<1x8x1x256xf32>, tensor<1x8x1x256xf32>, tensor<1x8x1x256xf32>) -> (tensor<1x8x1x256xf32>, tensor<1x1x8x2xf32>)
  hlx.write @usual, %y#0 : tensor<1x8x1x256xf32>
}
hlx.entry @huge_head {
  %x = hlx.read @huge : tensor<1x8x1x520xf32>
  %y:2 = hlx.attention %x, %x, %x {scale = 0.5} : (tensor<1x8x1x520xf32>, tensor<1x8x1x520xf32>, tensor<1x8x1x520xf32>) -> (tensor<1x8x1x520xf32>, tensor<1x1x8x2xf32>)
  hlx.write @huge, %y#0 : tensor<1x8x1x520xf32>
}
