// RUN: hlx-opt %s --simplify | FileCheck %s

hlx.buffer state @x : tensor<2x3x4xf32>
hlx.buffer input @past : tensor<2x0x4xf32>
hlx.buffer output @flat : tensor<24xf32>
hlx.buffer output @swapped : tensor<2x4x3xf32>
hlx.buffer output @best : tensor<6x2xf32>
hlx.buffer output @rows : tensor<1x4x4xf32>

// CHECK-LABEL: @transpose_of_size_one_axis
// CHECK-NEXT: hlx.read
// CHECK-NEXT: hlx.reshape {{.*}} -> tensor<24xf32>
// CHECK-NEXT: hlx.write
hlx.entry @transpose_of_size_one_axis {
  %x = hlx.read @x : tensor<2x3x4xf32>
  %a = hlx.reshape %x : tensor<2x3x4xf32> -> tensor<6x1x4xf32>
  %b = hlx.transpose %a [1, 0, 2] : tensor<6x1x4xf32> -> tensor<1x6x4xf32>
  %y = hlx.reshape %b : tensor<1x6x4xf32> -> tensor<24xf32>
  hlx.write @flat, %y : tensor<24xf32>
}

// CHECK-LABEL: @transpose_between_merge_and_split
// CHECK-NEXT: %[[X:.*]] = hlx.read
// CHECK-NEXT: hlx.transpose %[[X]] [2, 0, 1]
hlx.entry @transpose_between_merge_and_split {
  %x = hlx.read @x : tensor<2x3x4xf32>
  %merged = hlx.reshape %x : tensor<2x3x4xf32> -> tensor<6x4xf32>
  %turned = hlx.transpose %merged [1, 0] : tensor<6x4xf32> -> tensor<4x6xf32>
  %split = hlx.reshape %turned : tensor<4x6xf32> -> tensor<4x2x3xf32>
  %e = hlx.unary exp %split : tensor<4x2x3xf32>
  %y = hlx.transpose %e [1, 0, 2] : tensor<4x2x3xf32> -> tensor<2x4x3xf32>
  hlx.write @swapped, %y : tensor<2x4x3xf32>
}

// CHECK-LABEL: @slices_and_concats
// CHECK-NEXT: %[[X:.*]] = hlx.read @x
// CHECK-NEXT: hlx.write @x, %[[X]]
hlx.entry @slices_and_concats {
  %x = hlx.read @x : tensor<2x3x4xf32>
  %past = hlx.read @past : tensor<2x0x4xf32>
  %twice = hlx.concat %past, %x, %x axis 1 : (tensor<2x0x4xf32>, tensor<2x3x4xf32>, tensor<2x3x4xf32>) -> tensor<2x6x4xf32>
  %front = hlx.slice %twice axis 1 start 3 stride 1 : tensor<2x6x4xf32> -> tensor<2x1x4xf32>
  %back = hlx.slice %twice axis 1 start 1 stride 1 : tensor<2x6x4xf32> -> tensor<2x2x4xf32>
  %y = hlx.concat %front, %back axis 1 : (tensor<2x1x4xf32>, tensor<2x2x4xf32>) -> tensor<2x3x4xf32>
  hlx.write @x, %y : tensor<2x3x4xf32>
}

// CHECK-LABEL: @slice_across_a_seam
// CHECK: hlx.concat
// CHECK-NEXT: hlx.slice
hlx.entry @slice_across_a_seam {
  %x = hlx.read @x : tensor<2x3x4xf32>
  %twice = hlx.concat %x, %x axis 1 : (tensor<2x3x4xf32>, tensor<2x3x4xf32>) -> tensor<2x6x4xf32>
  %y = hlx.slice %twice axis 1 start 1 stride 1 : tensor<2x6x4xf32> -> tensor<2x3x4xf32>
  hlx.write @x, %y : tensor<2x3x4xf32>
}

// CHECK-LABEL: @softmax_meets_topk
// CHECK: %[[P:.*]] = hlx.softmax {{.*}} -> tensor<6x4xf32>
// CHECK-NEXT: hlx.topk %[[P]]
hlx.entry @softmax_meets_topk {
  %x = hlx.read @x : tensor<2x3x4xf32>
  %p = hlx.softmax %x : tensor<2x3x4xf32> -> tensor<2x3x4xf32>
  %rows = hlx.reshape %p : tensor<2x3x4xf32> -> tensor<6x4xf32>
  %values, %indices = hlx.topk %rows : (tensor<6x4xf32>) -> (tensor<6x2xf32>, tensor<6x2xi32>)
  hlx.write @best, %values : tensor<6x2xf32>
}

// CHECK-LABEL: @gather_of_a_repeated_range
// CHECK: hlx.slice {{.*}} axis 1 start 1 stride 2
// CHECK-NEXT: hlx.broadcast
// CHECK-NOT: hlx.gather
hlx.entry @gather_of_a_repeated_range {
  %x = hlx.read @x : tensor<2x3x4xf32>
  %table = hlx.reshape %x : tensor<2x3x4xf32> -> tensor<1x6x4xf32>
  %indices = hlx.constant dense<[[1, 3, 1, 3]]> : tensor<1x4xi32>
  %y = hlx.gather %table, %indices : (tensor<1x6x4xf32>, tensor<1x4xi32>) -> tensor<1x4x4xf32>
  hlx.write @rows, %y : tensor<1x4x4xf32>
}

// CHECK-LABEL: @gather_past_the_table
// CHECK: hlx.gather
hlx.entry @gather_past_the_table {
  %x = hlx.read @x : tensor<2x3x4xf32>
  %table = hlx.reshape %x : tensor<2x3x4xf32> -> tensor<1x6x4xf32>
  %indices = hlx.constant dense<[[3, 4, 5, 6]]> : tensor<1x4xi32>
  %y = hlx.gather %table, %indices : (tensor<1x6x4xf32>, tensor<1x4xi32>) -> tensor<1x4x4xf32>
  hlx.write @rows, %y : tensor<1x4x4xf32>
}
