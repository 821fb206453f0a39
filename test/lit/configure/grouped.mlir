// RUN: hlx-opt %s --hlx-kernels=target=coopmat2 | FileCheck %s

// The input gradient of a chunk of an output head. With a tile for each compute unit, the rates of plain products would
// favour tensor addressing.
// CHECK: "grouped_matmul" {{.*}}matmul<engine = subgroup_matrices, tile_m = 128, tile_n = 128
hlx.buffer input @gradient : tensor<1024x128256xf32>
hlx.buffer input @head : tensor<1x128256x2048xf32>
hlx.buffer input @bounds : tensor<2xi32>
hlx.buffer output @y : tensor<1024x2048xf32>
hlx.entry @head_backward {
  %gradient = hlx.read @gradient : tensor<1024x128256xf32>
  %head = hlx.read @head : tensor<1x128256x2048xf32>
  %bounds = hlx.read @bounds : tensor<2xi32>
  %y = hlx.grouped_matmul rows %gradient, %head, %bounds
       : (tensor<1024x128256xf32>, tensor<1x128256x2048xf32>, tensor<2xi32>) -> tensor<1024x2048xf32>
  hlx.write @y, %y : tensor<1024x2048xf32>
}
