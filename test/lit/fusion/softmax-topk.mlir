// RUN: hlx-opt --split-input-file --fuse=explain %s 2>%t | FileCheck %s
// RUN: FileCheck %s --check-prefix=REMARK <%t

// CHECK-LABEL: hlx.entry @fires
// CHECK:       hlx.kernel topk "softmax+topk" {{.*}} -> (tensor<8x10xf32>, tensor<8x10xi32>)
// CHECK-NOT:   hlx.kernel
hlx.buffer input @x : tensor<8x1000xf32>
hlx.buffer output @values : tensor<8x10xf32>
hlx.buffer output @columns : tensor<8x10xi32>
hlx.entry @fires {
  %x = hlx.read @x : tensor<8x1000xf32>
  %p = hlx.softmax %x : tensor<8x1000xf32> -> tensor<8x1000xf32>
  %values, %columns = hlx.topk %p : (tensor<8x1000xf32>) -> (tensor<8x10xf32>, tensor<8x10xi32>)
  hlx.write @values, %values : tensor<8x10xf32>
  hlx.write @columns, %columns : tensor<8x10xi32>
}

// -----

// CHECK-LABEL: hlx.entry @second_user
// CHECK:       hlx.kernel row "softmax"
// CHECK:       hlx.kernel topk "topk"
// REMARK:      remark: declined softmax + top-k: the probabilities have another user
hlx.buffer input @x : tensor<8x1000xf32>
hlx.buffer output @all : tensor<8x1000xf32>
hlx.buffer output @values : tensor<8x10xf32>
hlx.buffer output @columns : tensor<8x10xi32>
hlx.entry @second_user {
  %x = hlx.read @x : tensor<8x1000xf32>
  %p = hlx.softmax %x : tensor<8x1000xf32> -> tensor<8x1000xf32>
  %values, %columns = hlx.topk %p : (tensor<8x1000xf32>) -> (tensor<8x10xf32>, tensor<8x10xi32>)
  hlx.write @all, %p : tensor<8x1000xf32>
  hlx.write @values, %values : tensor<8x10xf32>
  hlx.write @columns, %columns : tensor<8x10xi32>
}

// -----

// CHECK-LABEL: hlx.entry @other_axis
// CHECK:       hlx.kernel row "softmax"
// CHECK:       hlx.kernel topk "topk"
hlx.buffer input @x : tensor<1000x8xf32>
hlx.buffer output @values : tensor<8x10xf32>
hlx.buffer output @columns : tensor<8x10xi32>
hlx.entry @other_axis {
  %x = hlx.read @x : tensor<1000x8xf32>
  %p = hlx.softmax %x : tensor<1000x8xf32> -> tensor<1000x8xf32>
  %t = hlx.transpose %p [1, 0] : tensor<1000x8xf32> -> tensor<8x1000xf32>
  %values, %columns = hlx.topk %t : (tensor<8x1000xf32>) -> (tensor<8x10xf32>, tensor<8x10xi32>)
  hlx.write @values, %values : tensor<8x10xf32>
  hlx.write @columns, %columns : tensor<8x10xi32>
}
