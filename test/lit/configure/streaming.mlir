// RUN: hlx-opt %s --hlx-kernels | FileCheck %s

hlx.buffer input @x : tensor<8192x1024xf32>
hlx.buffer input @odd : tensor<7xf32>
hlx.buffer output @y : tensor<8192x1024xf32>
hlx.buffer output @odd_y : tensor<7xf32>
hlx.buffer output @sums : tensor<8192xf32>
hlx.buffer state @left : tensor<8xf32>
hlx.buffer state @right : tensor<8xf32>

// CHECK-LABEL: hlx.entry @vectors
// CHECK:         #hlx_config.map<threads = 256, width = 4>
hlx.entry @vectors {
  %x = hlx.read @x : tensor<8192x1024xf32>
  %y = hlx.unary exp %x : tensor<8192x1024xf32>
  hlx.write @y, %y : tensor<8192x1024xf32>
}

// CHECK-LABEL: hlx.entry @no_whole_vectors
// CHECK:         #hlx_config.map<threads = 256, width = 1>
hlx.entry @no_whole_vectors {
  %x = hlx.read @odd : tensor<7xf32>
  %y = hlx.unary exp %x : tensor<7xf32>
  hlx.write @odd_y, %y : tensor<7xf32>
}

// The fewest threads that hold a row in their registers: 64 times 4 vectors of 4.
// CHECK-LABEL: hlx.entry @rows
// CHECK:         #hlx_config.row<threads = 128, threads_per_row = 64, vectors_in_flight = 4>
hlx.entry @rows {
  %x = hlx.read @x : tensor<8192x1024xf32>
  %y = hlx.reduce sum %x axis 1 : tensor<8192x1024xf32> -> tensor<8192xf32>
  hlx.write @sums, %y : tensor<8192xf32>
}

// Both old values are saved before either buffer is written, and each copy is configured like any kernel.
// CHECK-LABEL:   hlx.entry @swap
// CHECK-COUNT-4:   hlx.kernel map "copy" {{.*}}#hlx_config.map
hlx.entry @swap {
  %left = hlx.read @left : tensor<8xf32>
  %right = hlx.read @right : tensor<8xf32>
  hlx.write @left, %right : tensor<8xf32>
  hlx.write @right, %left : tensor<8xf32>
}
