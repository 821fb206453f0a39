// RUN: hlx-opt %s --hlx-weights | FileCheck %s --check-prefix=KEPT
// RUN: hlx-opt %s --hlx-weights='weight-type=q4_k' 2>&1 | FileCheck %s --check-prefix=ASKED
// RUN: hlx-opt %s --hlx-weights --hlx-kernels='target=coopmat' | FileCheck %s --check-prefix=KERNELS

// Without a type, only what the file holds quantised is encoded.
// KEPT: hlx.buffer frozen @quantised : tensor<64x210xi8> {encoding = "q6_k"
// KEPT: hlx.buffer frozen @short_rows : tensor<8x64xf32>
// KEPT: hlx.buffer parameter @trained : tensor<8x256xf32>
// KEPT: hlx.dequantize "q6_k" %{{.*}} : (tensor<64x210xi8>) -> tensor<64x256xf32>

// ASKED: warning: q4_k needs rows of a multiple of 256, so 1 weight is stored as q8_0, such as 'short_rows'
// ASKED: hlx.buffer frozen @quantised : tensor<64x144xi8> {encoding = "q4_k"
// ASKED: hlx.buffer frozen @short_rows : tensor<8x68xi8> {encoding = "q8_0"
// ASKED: hlx.buffer parameter @trained : tensor<8x256xf32>
hlx.buffer frozen @quantised : tensor<64x256xf32> {source = "q6_k"}
hlx.buffer frozen @short_rows : tensor<8x64xf32> {source = "bf16"}
hlx.buffer parameter @trained : tensor<8x256xf32> {source = "q4_k"}
hlx.buffer input @many : tensor<2048x64xf32>
hlx.buffer input @one : tensor<1x8xf32>
hlx.buffer output @y : tensor<2048x256xf32>
hlx.buffer output @z : tensor<1x256xf32>

// Many rows multiply a decoded copy.
// KERNELS-LABEL: hlx.entry @forward
// KERNELS: hlx.kernel map "dequantize" {{.*}} -> tensor<64x256xf16>
hlx.entry @forward {
  %x = hlx.read @many : tensor<2048x64xf32>
  %w = hlx.read @quantised : tensor<64x256xf32>
  %y = hlx.matmul %x, %w : (tensor<2048x64xf32>, tensor<64x256xf32>) -> tensor<2048x256xf32>
  hlx.write @y, %y : tensor<2048x256xf32>
}

// One row reads the blocks themselves.
// KERNELS-LABEL: hlx.entry @decode
// KERNELS: hlx.kernel matmul "dequantize+matmul" {{.*}}tensor<64x210xi8>
hlx.entry @decode {
  %x = hlx.read @one : tensor<1x8xf32>
  %v = hlx.read @short_rows : tensor<8x64xf32>
  %w = hlx.read @quantised : tensor<64x256xf32>
  %t = hlx.read @trained : tensor<8x256xf32>
  %hidden = hlx.matmul %x, %v : (tensor<1x8xf32>, tensor<8x64xf32>) -> tensor<1x64xf32>
  %deep = hlx.matmul %hidden, %w : (tensor<1x64xf32>, tensor<64x256xf32>) -> tensor<1x256xf32>
  %direct = hlx.matmul %x, %t : (tensor<1x8xf32>, tensor<8x256xf32>) -> tensor<1x256xf32>
  %z = hlx.binary add %deep, %direct : tensor<1x256xf32>
  hlx.write @z, %z : tensor<1x256xf32>
}
