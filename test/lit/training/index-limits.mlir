// RUN: hlx-opt %s --limit-indices | FileCheck %s

// CHECK: @plain : tensor<1x2xi32> {index_limit = 5 : i64}
// CHECK: @wrapped : tensor<1x2xi32> {index_limit = 5 : i64, index_minimum = -5 : i64}
// CHECK: @shifted : tensor<1x2xi32>{{$}}
hlx.buffer input @plain : tensor<1x2xi32>
hlx.buffer input @wrapped : tensor<1x2xi32>
hlx.buffer input @shifted : tensor<1x2xi32>
hlx.buffer frozen @table : tensor<1x5x1xf32>
hlx.entry @forward {
  %table = hlx.read @table : tensor<1x5x1xf32>
  %zero = hlx.constant dense<0> : tensor<1x2xi32>
  %five = hlx.constant dense<5> : tensor<1x2xi32>

  %wrapped = hlx.read @wrapped : tensor<1x2xi32>
  %negative = hlx.compare lt %wrapped, %zero : tensor<1x2xi32> -> tensor<1x2xi1>
  %from_end = hlx.binary add %wrapped, %five : tensor<1x2xi32>
  %indices = hlx.select %negative, %from_end, %wrapped : tensor<1x2xi1>, tensor<1x2xi32>
  %rows = hlx.gather %table, %indices : (tensor<1x5x1xf32>, tensor<1x2xi32>) -> tensor<1x2x1xf32>

  %plain = hlx.read @plain : tensor<1x2xi32>
  %summed = hlx.scatter add %table, %plain, %rows : (tensor<1x5x1xf32>, tensor<1x2xi32>, tensor<1x2x1xf32>) -> tensor<1x5x1xf32>

  %shifted = hlx.read @shifted : tensor<1x2xi32>
  %lowered = hlx.binary sub %shifted, %five : tensor<1x2xi32>
  %others = hlx.gather %table, %lowered : (tensor<1x5x1xf32>, tensor<1x2xi32>) -> tensor<1x2x1xf32>
}
