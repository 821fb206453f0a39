// RUN: hlx-opt %s --hlx-kernels=target=coopmat | FileCheck %s
// RUN: hlx-opt %s --hlx-kernels='target=coopmat profile=arc_b' | FileCheck %s --check-prefix=ARC
// RUN: not hlx-opt %s --hlx-kernels='target=coopmat profile=rdna2' 2>&1 | FileCheck %s --check-prefix=RDNA2

// Profiles that choose alike share a variant, and one that chooses the kernel's own config needs none.
// CHECK:      hlx.kernel matmul
// CHECK-NOT:  geforce
// CHECK-SAME: ["rdna3", "rdna4"], config = #hlx_config.matmul<{{[^>]*}} tile_m = 128, tile_n = 128, tile_k = 32, threads = 256
// CHECK-SAME: ["arc_a"], config = #hlx_config.matmul<{{[^>]*}} tile_m = 64, tile_n = 64, tile_k = 32, threads = 256, stages = 1
// ARC:        {config = #hlx_config.matmul<engine = subgroup_matrices, tile_m = 64, tile_n = 64, tile_k = 32
// RDNA2:      the profile's devices cannot run coopmat
hlx.buffer input @a : tensor<4096x4096xf32>
hlx.buffer output @y : tensor<4096x4096xf32>
hlx.entry @large {
  %a = hlx.read @a : tensor<4096x4096xf32>
  %y = hlx.matmul %a, %a : (tensor<4096x4096xf32>, tensor<4096x4096xf32>) -> tensor<4096x4096xf32>
  hlx.write @y, %y : tensor<4096x4096xf32>
}
