// RUN: hlx-opt %s --add-lora='rank=2' | FileCheck %s --implicit-check-not='buffer parameter'
// RUN: hlx-opt %s --add-lora='rank=2 targets=all-linear' | FileCheck %s --implicit-check-not='buffer parameter'
// RUN: hlx-opt %s --add-lora='rank=2 targets=classifier train=body' \
// RUN:   | FileCheck %s --check-prefix=NAMED --implicit-check-not='buffer parameter'

// A classifier's head trains whole, unless it is given an adapter.
// CHECK: hlx.buffer parameter @classifier.weight :
// CHECK: hlx.buffer parameter @body.weight.lora_A
// CHECK: hlx.buffer parameter @body.weight.lora_B

// NAMED: hlx.buffer parameter @body.weight :
// NAMED: hlx.buffer parameter @classifier.weight.lora_A
// NAMED: hlx.buffer parameter @classifier.weight.lora_B
hlx.buffer input @x : tensor<3x4xf32>
hlx.buffer parameter @body.weight : tensor<4x6xf32>
hlx.buffer parameter @classifier.weight : tensor<6x5xf32>
hlx.buffer output @y : tensor<3x5xf32>

hlx.entry @forward {
  %x = hlx.read @x : tensor<3x4xf32>
  %body = hlx.read @body.weight : tensor<4x6xf32>
  %wide = hlx.matmul %x, %body : (tensor<3x4xf32>, tensor<4x6xf32>) -> tensor<3x6xf32>
  %head = hlx.read @classifier.weight : tensor<6x5xf32>
  %y = hlx.matmul %wide, %head : (tensor<3x6xf32>, tensor<6x5xf32>) -> tensor<3x5xf32>
  hlx.write @y, %y : tensor<3x5xf32>
}
