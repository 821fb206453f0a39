// RUN: hlx-opt %s --decompose | FileCheck %s --implicit-check-not=hlx.softmax --implicit-check-not=hlx.gather

hlx.buffer state @half : tensor<2x8xf16>
hlx.buffer input @labels : tensor<2xi32>
hlx.buffer output @losses : tensor<2xf32>
hlx.buffer state @query : tensor<1x5x4x8xf32>
hlx.buffer input @key : tensor<1x7x2x8xf32>

// CHECK-LABEL: @f16_norm_computes_in_f32
// CHECK: hlx.cast {{.*}} -> tensor<2x8xf32>
// CHECK-COUNT-2: hlx.reduce sum {{.*}} axis 1 : tensor<2x8xf32>
// CHECK: hlx.unary rsqrt
// CHECK: hlx.cast {{.*}} -> tensor<2x8xf16>
// CHECK-NEXT: hlx.write
hlx.entry @f16_norm_computes_in_f32 {
  %x = hlx.read @half : tensor<2x8xf16>
  %y, %scale = hlx.norm layer %x epsilon 1.0e-5 : tensor<2x8xf16> -> tensor<2x8xf16>, tensor<2xf32>
  hlx.write @half, %y : tensor<2x8xf16>
}

// CHECK-LABEL: @cross_entropy_stays_in_its_row
// CHECK: hlx.reduce logsumexp {{.*}} axis 1
// CHECK: hlx.iota axis 1
// CHECK: hlx.reduce sum {{.*}} axis 1
hlx.entry @cross_entropy_stays_in_its_row {
  %x = hlx.read @half : tensor<2x8xf16>
  %labels = hlx.read @labels : tensor<2xi32>
  %losses, %log_sum = hlx.cross_entropy %x, %labels : (tensor<2x8xf16>, tensor<2xi32>) -> (tensor<2xf32>, tensor<2xf32>)
  hlx.write @losses, %losses : tensor<2xf32>
}

// Two query heads share each key head, so their rows are stacked.
// CHECK-LABEL: @grouped_attention
// CHECK: hlx.matmul {{.*}} : (tensor<2x10x8xf32>, tensor<2x8x7xf32>)
// CHECK: hlx.compare le
// CHECK: hlx.reduce max
// CHECK: hlx.matmul {{.*}} : (tensor<2x10x7xf32>, tensor<2x7x8xf32>)
// CHECK-NOT: hlx.unary log
hlx.entry @grouped_attention {
  %q = hlx.read @query : tensor<1x5x4x8xf32>
  %k = hlx.read @key : tensor<1x7x2x8xf32>
  %y, %log_sum = hlx.attention %q, %k, %k {scale = 0.5, ahead = 0}
      : (tensor<1x5x4x8xf32>, tensor<1x7x2x8xf32>, tensor<1x7x2x8xf32>) -> (tensor<1x5x4x8xf32>, tensor<1x4x5x2xf32>)
  hlx.write @query, %y : tensor<1x5x4x8xf32>
}
