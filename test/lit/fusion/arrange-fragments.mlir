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
hlx.buffer input @square : tensor<1536x1536xbf16>
hlx.buffer output @squared : tensor<1536x1536xbf16>
hlx.buffer frozen @w : tensor<4096x1024xbf16>
hlx.buffer frozen @thin : tensor<1024x16xbf16>
hlx.buffer output @y : tensor<4096x4096xbf16>
hlx.buffer output @z : tensor<4096x4096xbf16>
hlx.buffer output @short : tensor<1024x4096xbf16>
hlx.buffer output @narrow : tensor<4096x16xbf16>

// Products share the copy, whose kernel reads the weight in the order of its memory.
// CHECK-LABEL: hlx.entry @many_rows
// CHECK: %[[WEIGHT:.*]] = hlx.transpose
// CHECK-NEXT: %[[COPY:.*]] = hlx.to_fragments %[[WEIGHT]] {{.*}} -> tensor<1024x4096xbf16, "rhs_fragments">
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

// The left operand is the smaller one. The tile is that of the transposed product, whose left operand lies along K.
// CHECK-LABEL: hlx.entry @few_rows
// CHECK: %[[COPY:.*]] = hlx.to_fragments {{.*}} -> tensor<1024x1024xbf16, "lhs_fragments">
// CHECK-NEXT: hlx.matmul %[[COPY]],
// KERNELS-LABEL: hlx.entry @few_rows
// KERNELS: hlx.kernel matmul {{.*}} tile_m = 128, tile_n = 256, {{.*}} lhs = row_major, rhs = column_major
// FORCED-LABEL: hlx.entry @few_rows
// FORCED: hlx.to_fragments {{.*}} "rhs_fragments">
hlx.entry @few_rows {
  %few = hlx.read @few : tensor<1024x1024xbf16>
  %w = hlx.read @w : tensor<4096x1024xbf16>
  %t = hlx.transpose %w [1, 0] : tensor<4096x1024xbf16> -> tensor<1024x4096xbf16>
  %y = hlx.matmul %few, %t : (tensor<1024x1024xbf16>, tensor<1024x4096xbf16>) -> tensor<1024x4096xbf16>
  hlx.write @short, %y : tensor<1024x4096xbf16>
}

// Either copy would take longer than the product gains.
// CHECK-LABEL: hlx.entry @short_sides
// CHECK-NOT: to_fragments
hlx.entry @short_sides {
  %x = hlx.read @square : tensor<1536x1536xbf16>
  %y = hlx.matmul %x, %x : (tensor<1536x1536xbf16>, tensor<1536x1536xbf16>) -> tensor<1536x1536xbf16>
  hlx.write @squared, %y : tensor<1536x1536xbf16>
}

// CHECK-LABEL: hlx.entry @few_columns
// CHECK-NOT: to_fragments
hlx.entry @few_columns {
  %many = hlx.read @many : tensor<4096x1024xbf16>
  %thin = hlx.read @thin : tensor<1024x16xbf16>
  %y = hlx.matmul %many, %thin : (tensor<4096x1024xbf16>, tensor<1024x16xbf16>) -> tensor<4096x16xbf16>
  hlx.write @narrow, %y : tensor<4096x16xbf16>
}
