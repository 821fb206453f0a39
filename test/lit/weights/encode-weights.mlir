// RUN: hlx-opt %s --encode-weights=encoding=fp8 | FileCheck %s --check-prefix=ENCODED
// RUN: hlx-opt %s --encode-weights=encoding=f16 --lower-encodings=target=coopmat | FileCheck %s --check-prefixes=CHECK,F16
// RUN: hlx-opt %s --encode-weights=encoding=fp8 --lower-encodings | FileCheck %s --check-prefixes=CHECK,FP8
// RUN: hlx-opt %s --narrow-weights=fp8 | FileCheck %s --check-prefix=ENCODED

// ENCODED: hlx.buffer frozen @in_out : tensor<3x4xf8E4M3FN> {encoding = "fp8", scales = @in_out.$scale}
// ENCODED: %[[SCALES:.*]] = hlx.read @in_out.$scale
// ENCODED: %[[STORED:.*]] = hlx.read @in_out :
// ENCODED: %[[VALUES:.*]] = hlx.dequantize "fp8" %[[STORED]], %[[SCALES]] : {{.*}} -> tensor<3x4xf32>
// ENCODED: hlx.matmul %{{.*}}, %[[VALUES]]

// F16-DAG: hlx.buffer frozen @in_out : tensor<3x4xf16>
// FP8-DAG: hlx.buffer frozen @in_out : tensor<3x4xf8E4M3FN>
// FP8-DAG: hlx.buffer frozen @in_out.$scale : tensor<1x4xf32>
hlx.buffer parameter @in_out : tensor<3x4xf32>
// A drawn weight fills FP8's range at six standard deviations.
// FP8-DAG: hlx.buffer frozen @out_in : tensor<5x4xf8E4M3FN> {{.*}}init_stddev = 74.66
// FP8-DAG: hlx.buffer frozen @out_in.$scale : tensor<5x1xf32> {init_mean = 7.5{{0*}}e-01
hlx.buffer parameter @out_in : tensor<5x4xf32> {init_stddev = 56.0}
// A matrix that is only added stays as it is.
// CHECK-DAG: hlx.buffer parameter @offset : tensor<2x5xf32>
hlx.buffer parameter @offset : tensor<2x5xf32>
hlx.buffer input @x : tensor<2x3xf32>
hlx.buffer output @y : tensor<2x5xf32>

// CHECK-LABEL: hlx.entry @forward
hlx.entry @forward {
  %x = hlx.read @x : tensor<2x3xf32>
  // CHECK: %[[STORED:.*]] = hlx.read @in_out :
  // CHECK: %[[WIDE:.*]] = hlx.cast %[[STORED]]
  // CHECK: %[[PRODUCT:.*]] = hlx.matmul %{{.*}}, %[[WIDE]]
  // FP8: hlx.binary mul %[[PRODUCT]], %{{.*}} : tensor<2x4xf32>
  %first = hlx.read @in_out : tensor<3x4xf32>
  %hidden = hlx.matmul %x, %first : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x4xf32>
  // CHECK: %[[WIDE:.*]] = hlx.cast
  // CHECK: %[[TURNED:.*]] = hlx.transpose %[[WIDE]]
  // CHECK: %[[SECOND:.*]] = hlx.matmul %{{.*}}, %[[TURNED]]
  // FP8: hlx.binary mul %[[SECOND]], %{{.*}} : tensor<2x5xf32>
  // F16-NOT: hlx.binary mul
  %second = hlx.read @out_in : tensor<5x4xf32>
  %turned = hlx.transpose %second [1, 0] : tensor<5x4xf32> -> tensor<4x5xf32>
  %product = hlx.matmul %hidden, %turned : (tensor<2x4xf32>, tensor<4x5xf32>) -> tensor<2x5xf32>
  %offset = hlx.read @offset : tensor<2x5xf32>
  %y = hlx.binary add %product, %offset : tensor<2x5xf32>
  hlx.write @y, %y : tensor<2x5xf32>
}
