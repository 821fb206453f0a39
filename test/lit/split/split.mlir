// RUN: hlx-opt --split-input-file --split=coopmat %s | FileCheck %s

// A weight gradient has few tiles and a long K.
// CHECK-LABEL: hlx.entry @weight_gradient
// CHECK:         %[[PARTS:.*]] = hlx.matmul {{.*}} -> tensor<[[P:[0-9]+]]x256x384xf32>
// CHECK:         hlx.reduce sum %[[PARTS]] axis 0 : tensor<[[P]]x256x384xf32>
// CHECK-LABEL: hlx.entry @enough_tiles
// CHECK-NOT:     hlx.reduce
// CHECK-LABEL: hlx.entry @bias_gradient
// CHECK:         %[[PARTS:.*]] = hlx.reduce sum %{{.*}} axis 2 : tensor<1x{{[0-9]+}}x{{[0-9]+}}x384xf32>
// CHECK:         hlx.reduce sum %[[PARTS]] axis 1
hlx.buffer input @a : tensor<256x16384xf32>
hlx.buffer input @b : tensor<16384x384xf32>
hlx.buffer output @small : tensor<256x384xf32>
hlx.buffer output @large : tensor<16384x384xf32>
hlx.buffer output @sums : tensor<384xf32>
hlx.entry @weight_gradient {
  %a = hlx.read @a : tensor<256x16384xf32>
  %b = hlx.read @b : tensor<16384x384xf32>
  %y = hlx.matmul %a, %b : (tensor<256x16384xf32>, tensor<16384x384xf32>) -> tensor<256x384xf32>
  hlx.write @small, %y : tensor<256x384xf32>
}
hlx.entry @enough_tiles {
  %a = hlx.read @a : tensor<256x16384xf32>
  %w = hlx.read @small : tensor<256x384xf32>
  %t = hlx.transpose %a [1, 0] : tensor<256x16384xf32> -> tensor<16384x256xf32>
  %y = hlx.matmul %t, %w : (tensor<16384x256xf32>, tensor<256x384xf32>) -> tensor<16384x384xf32>
  hlx.write @large, %y : tensor<16384x384xf32>
}
hlx.entry @bias_gradient {
  %b = hlx.read @b : tensor<16384x384xf32>
  %y = hlx.reduce sum %b axis 0 : tensor<16384x384xf32> -> tensor<384xf32>
  hlx.write @sums, %y : tensor<384xf32>
}
