// RUN: hlx-opt %s --arrange-fragments=target=coopmat2 | FileCheck %s
// RUN: hlx-opt %s --arrange-fragments=target=coopmat_bf16 | FileCheck %s --check-prefix=NONE
// RUN: hlx-opt %s "--arrange-fragments=target=coopmat2 tune=decoded_bytes=1000" | FileCheck %s --check-prefix=NONE
// RUN: hlx-opt %s "--arrange-fragments=target=coopmat_bf16 tune=fragment_rows=512" | FileCheck %s --check-prefix=FORCED
// RUN: hlx-opt %s --arrange-fragments=target=coopmat2 --fuse=target=coopmat2 --configure-kernels=target=coopmat2 \
// RUN:   | FileCheck %s --check-prefix=KERNELS

// NONE-NOT: fragments

hlx.buffer input @many : tensor<4096x1024xbf16>
hlx.buffer input @more : tensor<4096x1024xbf16>
hlx.buffer input @few : tensor<1024x1024xbf16>
hlx.buffer frozen @w : tensor<4096x1024xbf16>
hlx.buffer frozen @thin : tensor<1024x16xbf16>
hlx.buffer output @y : tensor<4096x4096xbf16>
hlx.buffer output @z : tensor<4096x4096xbf16>
hlx.buffer output @short : tensor<1024x4096xbf16>
hlx.buffer output @narrow : tensor<4096x16xbf16>

// Products share the copy, whose kernel reads the weight in the order of its memory.
// CHECK-LABEL: hlx.entry @many_rows
// CHECK: %[[WEIGHT:.*]] = hlx.transpose
// CHECK-NEXT: %[[COPY:.*]] = hlx.to_fragments %[[WEIGHT]] {{.*}} -> tensor<1024x4096xbf16, "fragments">
// CHECK-NEXT: hlx.matmul %{{.*}}, %[[COPY]]
// CHECK-NEXT: hlx.matmul %{{.*}}, %[[COPY]]
// KERNELS-LABEL: hlx.entry @many_rows
// KERNELS: hlx.kernel fragments {{.*}} order = column_major
// KERNELS-COUNT-2: hlx.kernel matmul {{.*}} tile_m = 128, tile_n = 256, tile_k = 64, threads = 256, stages = 2, {{.*}} strip_matrices = 2
hlx.entry @many_rows {
  %many = hlx.read @many : tensor<4096x1024xbf16>
  %more = hlx.read @more : tensor<4096x1024xbf16>
  %w = hlx.read @w : tensor<4096x1024xbf16>
  %t = hlx.transpose %w [1, 0] : tensor<4096x1024xbf16> -> tensor<1024x4096xbf16>
  %y = hlx.matmul %many, %t : (tensor<4096x1024xbf16>, tensor<1024x4096xbf16>) -> tensor<4096x4096xbf16>
  %z = hlx.matmul %more, %t : (tensor<4096x1024xbf16>, tensor<1024x4096xbf16>) -> tensor<4096x4096xbf16>
  hlx.write @y, %y : tensor<4096x4096xbf16>
  hlx.write @z, %z : tensor<4096x4096xbf16>
}

// The copy would take longer than the product gains.
// CHECK-LABEL: hlx.entry @few_rows
// CHECK-NOT: to_fragments
// FORCED-LABEL: hlx.entry @few_rows
// FORCED: hlx.to_fragments
hlx.entry @few_rows {
  %few = hlx.read @few : tensor<1024x1024xbf16>
  %w = hlx.read @w : tensor<4096x1024xbf16>
  %t = hlx.transpose %w [1, 0] : tensor<4096x1024xbf16> -> tensor<1024x4096xbf16>
  %y = hlx.matmul %few, %t : (tensor<1024x1024xbf16>, tensor<1024x4096xbf16>) -> tensor<1024x4096xbf16>
  hlx.write @short, %y : tensor<1024x4096xbf16>
}

// CHECK-LABEL: hlx.entry @few_columns
// CHECK-NOT: to_fragments
hlx.entry @few_columns {
  %many = hlx.read @many : tensor<4096x1024xbf16>
  %thin = hlx.read @thin : tensor<1024x16xbf16>
  %y = hlx.matmul %many, %thin : (tensor<4096x1024xbf16>, tensor<1024x16xbf16>) -> tensor<4096x16xbf16>
  hlx.write @narrow, %y : tensor<4096x16xbf16>
}
