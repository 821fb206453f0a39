// RUN: hlx-opt %s --add-training --limit-indices | FileCheck %s --implicit-check-not=@balance
// RUN: hlx-opt %s --add-training=none | FileCheck %s --check-prefix=NONE --implicit-check-not=@balance

// Matrices come first, in the order in which their gradients finish. An unused one still has a gradient.
// CHECK-DAG: input @ids {{.*}} {index_limit = 7 : i64}
// CHECK-DAG: parameter @head {{.*}} {within = @"$parameters0"}
// CHECK-DAG: parameter @table {{.*}} {offset = 64 : i64, within = @"$parameters0"}
// CHECK-DAG: parameter @unused {{.*}} {offset = 128 : i64, within = @"$parameters0"}
// CHECK-DAG: parameter @bias {{.*}} {offset = 192 : i64, within = @"$parameters0"}
// CHECK-DAG: input @labels : tensor<2xi32> {declared = i64, index_limit = 5 : i64}
// CHECK-DAG: internal @"$gradients0" : tensor<256xf32>
// CHECK-DAG: optimizer @moment2.bias {{.*}} {offset = 192 : i64, within = @"$second_moments0"}

// CHECK-LABEL: hlx.entry @evaluate
// CHECK: hlx.cross_entropy
// CHECK-NOT: hlx.write
// CHECK: hlx.write @"$loss"
// CHECK-NEXT: }
// CHECK-LABEL: hlx.entry @gradients
// CHECK: hlx.write @grad.unused
// CHECK-LABEL: hlx.entry @update
// CHECK: hlx.constant dense<192> : tensor<256xi32>
// CHECK: hlx.write @"$parameters0"

// NONE-COUNT-4: hlx.buffer frozen
// NONE: hlx.entry @forward
// NONE-NOT: hlx.entry
hlx.buffer input @ids : tensor<1x2xi32>
hlx.buffer parameter @unused : tensor<2x2xf32>
hlx.buffer parameter @bias : tensor<1x5xf32>
hlx.buffer parameter @table : tensor<1x7x3xf32>
hlx.buffer parameter @head : tensor<3x5xf32>
hlx.buffer output @logits : tensor<2x5xf32>
hlx.buffer penalty @balance : tensor<f32>
hlx.entry @forward {
  %ids = hlx.read @ids : tensor<1x2xi32>
  %table = hlx.read @table : tensor<1x7x3xf32>
  %rows = hlx.gather %table, %ids : (tensor<1x7x3xf32>, tensor<1x2xi32>) -> tensor<1x2x3xf32>
  %x = hlx.reshape %rows : tensor<1x2x3xf32> -> tensor<2x3xf32>
  %head = hlx.read @head : tensor<3x5xf32>
  %p = hlx.matmul %x, %head : (tensor<2x3xf32>, tensor<3x5xf32>) -> tensor<2x5xf32>
  %bias = hlx.read @bias : tensor<1x5xf32>
  %biases = hlx.broadcast %bias : tensor<1x5xf32> -> tensor<2x5xf32>
  %y = hlx.binary add %p, %biases : tensor<2x5xf32>
  hlx.write @logits, %y : tensor<2x5xf32>
  %penalty = hlx.constant dense<0.5> : tensor<f32>
  hlx.write @balance, %penalty : tensor<f32>
}
