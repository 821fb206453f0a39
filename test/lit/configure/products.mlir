// RUN: hlx-opt %s --hlx-kernels=target=portable | FileCheck %s --check-prefixes=ALL,PORTABLE
// RUN: hlx-opt %s --hlx-kernels=target=packed_f16 | FileCheck %s --check-prefixes=ALL,PACKED
// RUN: hlx-opt %s --hlx-kernels=target=coopmat | FileCheck %s --check-prefixes=ALL,COOPMAT
// RUN: hlx-opt %s --hlx-kernels=target=coopmat2 | FileCheck %s --check-prefixes=ALL,COOPMAT2
// RUN: hlx-opt %s --hlx-kernels='target=coopmat tune=matmul.4096x4096x4096=2x64x64x64x128,band=2' \
// RUN:   | FileCheck %s --check-prefix=TUNED
// RUN: hlx-opt %s --hlx-kernels='target=coopmat2 tune=matmul=3x128x256x64x256' | FileCheck %s --check-prefix=TENSORS
// RUN: hlx-opt %s --hlx-kernels='target=coopmat2 tune=fragment_rows=100000' | FileCheck %s --check-prefix=STAGED
// A configuration that is printed can be read, and is kept.
// RUN: hlx-opt %s --hlx-kernels='target=coopmat tune=matmul.4096x4096x4096=2x64x64x64x128,band=2' \
// RUN:   | hlx-opt --configure-kernels=target=coopmat | FileCheck %s --check-prefix=TUNED
// RUN: not hlx-opt %s --hlx-kernels=profile=abacus 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// UNKNOWN: there is no device profile 'abacus'
// COOPMAT: hlx.device = #hlx_config.device<target = "coopmat", profile = "hopper"

// ALL-LABEL: hlx.entry @large
// PORTABLE:  matmul<engine = registers, tile_m = 128, tile_n = 128, tile_k = 8, threads = 256, stages = 2, split_k = 1
// PACKED:    matmul<engine = registers, tile_m = 128, tile_n = 128, tile_k = 16, {{.*}} : (tensor<4096x4096xf16>)
// COOPMAT:   matmul<engine = subgroup_matrices, tile_m = 128, tile_n = 128, tile_k = 64, {{.*}} halves = 2>
// COOPMAT2:  matmul<engine = subgroup_matrices, tile_m = 128, tile_n = 256, tile_k = 64, {{.*}} subgroups_across = [8],
// STAGED:    matmul<engine = subgroup_matrices, tile_m = 128, tile_n = 128, tile_k = 64, {{.*}} subgroups_across = [2]>
// TENSORS:   matmul<engine = tensor_addressing, tile_m = 128, tile_n = 256, tile_k = 64, threads = 256, stages = 16
// TUNED:     matmul<engine = subgroup_matrices, tile_m = 64, tile_n = 64, tile_k = 64, {{.*}} band = 2
hlx.buffer input @a : tensor<4096x4096xf32>
hlx.buffer output @y : tensor<4096x4096xf32>
hlx.entry @large {
  %a = hlx.read @a : tensor<4096x4096xf32>
  %y = hlx.matmul %a, %a : (tensor<4096x4096xf32>, tensor<4096x4096xf32>) -> tensor<4096x4096xf32>
  hlx.write @y, %y : tensor<4096x4096xf32>
}

// 384 tiles would take two rounds of 264, as 516 shorter ones do. Beside another product the GPU is full anyway.
// ALL-LABEL: hlx.entry @last_round
// COOPMAT:   tile_m = 96, tile_n = 128, tile_k = 64, {{.*}} halves = 2>
// ALL-LABEL: hlx.entry @side_by_side
// COOPMAT-COUNT-2: matmul "matmul" {{.*}} {config = #hlx_config.matmul<engine = subgroup_matrices, tile_m = 128,
hlx.buffer input @tall : tensor<8192x1024xf32>
hlx.buffer input @w : tensor<1024x768xf32>
hlx.buffer output @first : tensor<8192x768xf32>
hlx.buffer output @second : tensor<8192x768xf32>
hlx.entry @last_round {
  %x = hlx.read @tall : tensor<8192x1024xf32>
  %w = hlx.read @w : tensor<1024x768xf32>
  %y = hlx.matmul %x, %w : (tensor<8192x1024xf32>, tensor<1024x768xf32>) -> tensor<8192x768xf32>
  hlx.write @first, %y : tensor<8192x768xf32>
}
hlx.entry @side_by_side {
  %x = hlx.read @tall : tensor<8192x1024xf32>
  %w = hlx.read @w : tensor<1024x768xf32>
  %v = hlx.unary exp %w : tensor<1024x768xf32>
  %y = hlx.matmul %x, %w : (tensor<8192x1024xf32>, tensor<1024x768xf32>) -> tensor<8192x768xf32>
  %z = hlx.matmul %x, %v : (tensor<8192x1024xf32>, tensor<1024x768xf32>) -> tensor<8192x768xf32>
  hlx.write @first, %y : tensor<8192x768xf32>
  hlx.write @second, %z : tensor<8192x768xf32>
}

// A weight's gradient has few tiles and a long K. Its left operand is loaded along the axis that is contiguous.
// ALL-LABEL: hlx.entry @weight_gradient
// ALL:       split_k = [[PARTS:[0-9]+]], {{.*}} lhs = column_major, rhs = row_major{{.*}} -> tensor<[[PARTS]]x256x256xf32>
hlx.buffer input @rows : tensor<16384x256xf32>
hlx.buffer output @small : tensor<256x256xf32>
hlx.entry @weight_gradient {
  %x = hlx.read @rows : tensor<16384x256xf32>
  %t = hlx.transpose %x [1, 0] : tensor<16384x256xf32> -> tensor<256x16384xf32>
  %y = hlx.matmul %t, %x : (tensor<256x16384xf32>, tensor<16384x256xf32>) -> tensor<256x256xf32>
  hlx.write @small, %y : tensor<256x256xf32>
}

// ALL-LABEL: hlx.entry @one_row
// ALL:       matmul<engine = matvec, tile_m = 1
hlx.buffer input @row : tensor<1x4096xf32>
hlx.buffer output @next : tensor<1x4096xf32>
hlx.entry @one_row {
  %x = hlx.read @row : tensor<1x4096xf32>
  %a = hlx.read @a : tensor<4096x4096xf32>
  %y = hlx.matmul %x, %a : (tensor<1x4096xf32>, tensor<4096x4096xf32>) -> tensor<1x4096xf32>
  hlx.write @next, %y : tensor<1x4096xf32>
}
