// RUN: hlx-opt %s --simplify | FileCheck %s

hlx.buffer input @x : tensor<4xf32>
hlx.buffer input @column : tensor<3x1xf32>
hlx.buffer input @row : tensor<1x4xf32>
hlx.buffer frozen @frozen : tensor<4xf32>
hlx.buffer output @y : tensor<4xf32>
hlx.buffer output @plane : tensor<3x4xf32>

// CHECK-LABEL: @dead_and_repeated
// CHECK-NEXT: %[[X:.*]] = hlx.read @x
// CHECK-NEXT: %[[E:.*]] = hlx.unary exp %[[X]]
// CHECK-NEXT: hlx.binary add %[[E]], %[[E]]
// CHECK-NEXT: hlx.write
hlx.entry @dead_and_repeated {
  %x = hlx.read @x : tensor<4xf32>
  %again = hlx.read @x : tensor<4xf32>
  %dead = hlx.unary log %x : tensor<4xf32>
  %a = hlx.unary exp %x : tensor<4xf32>
  %b = hlx.unary exp %again : tensor<4xf32>
  %y = hlx.binary add %a, %b : tensor<4xf32>
  hlx.write @y, %y : tensor<4xf32>
}

// CHECK-LABEL: @stopped_value_stays_apart
// CHECK: hlx.stop_gradient
hlx.entry @stopped_value_stays_apart {
  %x = hlx.read @x : tensor<4xf32>
  %fixed = hlx.stop_gradient %x : tensor<4xf32>
  %y = hlx.binary max %x, %fixed : tensor<4xf32>
  hlx.write @y, %y : tensor<4xf32>
}

// CHECK-LABEL: @identities
// CHECK-NEXT: %[[X:.*]] = hlx.read @x
// CHECK-NEXT: hlx.write @y, %[[X]]
hlx.entry @identities {
  %x = hlx.read @x : tensor<4xf32>
  %one = hlx.constant dense<1.0> : tensor<4xf32>
  %zero = hlx.binary sub %one, %one : tensor<4xf32>
  %scaled = hlx.binary mul %one, %x : tensor<4xf32>
  %y = hlx.binary add %scaled, %zero : tensor<4xf32>
  hlx.write @y, %y : tensor<4xf32>
}

// An infinity times zero is NaN, and a third has no exact reciprocal.
// CHECK-LABEL: @near_misses
// CHECK: hlx.binary mul
// CHECK: hlx.binary div
// CHECK: %[[QUARTER:.*]] = hlx.constant dense<2.500000e-01>
// CHECK: hlx.binary mul %{{.*}}, %[[QUARTER]]
hlx.entry @near_misses {
  %x = hlx.read @x : tensor<4xf32>
  %zero = hlx.constant dense<0.0> : tensor<4xf32>
  %three = hlx.constant dense<3.0> : tensor<4xf32>
  %four = hlx.constant dense<4.0> : tensor<4xf32>
  %a = hlx.binary mul %x, %zero : tensor<4xf32>
  %b = hlx.binary div %a, %three : tensor<4xf32>
  %y = hlx.binary div %b, %four : tensor<4xf32>
  hlx.write @y, %y : tensor<4xf32>
}

// CHECK-LABEL: @cube
// CHECK-NEXT: %[[X:.*]] = hlx.read @x
// CHECK-NEXT: %[[SQUARE:.*]] = hlx.binary mul %[[X]], %[[X]]
// CHECK-NEXT: hlx.binary mul %[[SQUARE]], %[[X]]
hlx.entry @cube {
  %x = hlx.read @x : tensor<4xf32>
  %three = hlx.constant dense<3.0> : tensor<4xf32>
  %y = hlx.binary pow %x, %three : tensor<4xf32>
  hlx.write @y, %y : tensor<4xf32>
}

// Tables fold. Index expressions and weights, even frozen ones, do not.
// CHECK-LABEL: @folding
// CHECK: hlx.constant dense<[1.000000e+00, 2.000000e+00, 3.000000e+00, 4.000000e+00]>
// CHECK-NEXT: hlx.iota
// CHECK: hlx.read @frozen
hlx.entry @folding {
  %squares = hlx.constant dense<[1.0, 4.0, 9.0, 16.0]> : tensor<4xf32>
  %roots = hlx.unary sqrt %squares : tensor<4xf32>
  %index = hlx.iota axis 0 : tensor<4xi32>
  %real = hlx.cast %index : tensor<4xi32> -> tensor<4xf32>
  %sum = hlx.binary add %roots, %real : tensor<4xf32>
  %frozen = hlx.read @frozen : tensor<4xf32>
  %y = hlx.binary mul %sum, %frozen : tensor<4xf32>
  hlx.write @y, %y : tensor<4xf32>
}

// CHECK-LABEL: @outer_product
// CHECK-NOT: hlx.matmul
// CHECK: hlx.binary mul {{.*}} : tensor<3x4xf32>
hlx.entry @outer_product {
  %column = hlx.read @column : tensor<3x1xf32>
  %row = hlx.read @row : tensor<1x4xf32>
  %y = hlx.matmul %column, %row : (tensor<3x1xf32>, tensor<1x4xf32>) -> tensor<3x4xf32>
  hlx.write @plane, %y : tensor<3x4xf32>
}

// CHECK-LABEL: @before_broadcast
// CHECK: hlx.unary exp {{.*}} : tensor<1x4xf32>
// CHECK-NEXT: hlx.broadcast
hlx.entry @before_broadcast {
  %row = hlx.read @row : tensor<1x4xf32>
  %rows = hlx.broadcast %row : tensor<1x4xf32> -> tensor<3x4xf32>
  %y = hlx.unary exp %rows : tensor<3x4xf32>
  hlx.write @plane, %y : tensor<3x4xf32>
}
