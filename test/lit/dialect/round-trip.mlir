// Every op prints as it is written here, also after a trip through the generic form.
// RUN: grep -v -e '^ *//' -e '^$' %s > %t.expected
// RUN: hlx-opt %s --mlir-print-op-generic | hlx-opt | grep -v '^$' > %t.printed
// RUN: diff %t.expected %t.printed

module {
  hlx.buffer input @ids : tensor<1x5xi32> {declared = i64, index_limit = 2 : i64, label = "input ids"}
  hlx.buffer input @key : tensor<4xi32>
  hlx.buffer internal @flat : tensor<128xf32>
  hlx.buffer parameter @w : tensor<2x3xf32> {init_stddev = 2.000000e-02 : f64, no_decay, offset = 64 : i64, within = @flat}
  hlx.buffer state @cache : tensor<1x9x3xf32>
  hlx.entry @elementwise {
    %0 = hlx.read @w : tensor<2x3xf32>
    %1 = hlx.constant dense<5.000000e-01> : tensor<2x3xf32>
    %2 = hlx.iota axis 1 : tensor<2x3xi32>
    %3 = hlx.read @key : tensor<4xi32>
    %4 = hlx.random %3 stream 2 : tensor<4xi32> -> tensor<2x3xf32>
    %5 = hlx.unary gelu %0 : tensor<2x3xf32>
    %6 = hlx.binary add %5, %1 : tensor<2x3xf32>
    %7 = hlx.compare lt %4, %1 : tensor<2x3xf32> -> tensor<2x3xi1>
    %8 = hlx.cast %2 : tensor<2x3xi32> -> tensor<2x3xf32>
    %9 = hlx.select %7, %6, %8 : tensor<2x3xi1>, tensor<2x3xf32>
    %10 = hlx.kernel map "exp" (%9) : (tensor<2x3xf32>) -> tensor<2x3xf32> {
    ^bb0(%arg0: tensor<2x3xf32>):
      %11 = hlx.unary exp %arg0 : tensor<2x3xf32>
      hlx.yield %11 : tensor<2x3xf32>
    }
    hlx.write @w, %10 : tensor<2x3xf32>
  }
  hlx.entry @movement {
    %0 = hlx.read @w : tensor<2x3xf32>
    %1 = hlx.reshape %0 : tensor<2x3xf32> -> tensor<1x2x3xf32>
    %2 = hlx.transpose %0 [1, 0] : tensor<2x3xf32> -> tensor<3x2xf32>
    %3 = hlx.broadcast %1 : tensor<1x2x3xf32> -> tensor<4x2x3xf32>
    %4 = hlx.slice %0 axis 1 start 2 stride -2 : tensor<2x3xf32> -> tensor<2x2xf32>
    %5 = hlx.pad %0 axis 0 start 1 stride 2 : tensor<2x3xf32> -> tensor<5x3xf32>
    %6 = hlx.concat %0, %5 axis 0 : (tensor<2x3xf32>, tensor<5x3xf32>) -> tensor<7x3xf32>
    %7 = hlx.after %0, %6 : tensor<2x3xf32>, tensor<7x3xf32>
    %8 = hlx.read @ids : tensor<1x5xi32>
    %9 = hlx.gather %1, %8 : (tensor<1x2x3xf32>, tensor<1x5xi32>) -> tensor<1x5x3xf32>
    %10 = hlx.scatter add %1, %8, %9 : (tensor<1x2x3xf32>, tensor<1x5xi32>, tensor<1x5x3xf32>) -> tensor<1x2x3xf32>
    %11 = hlx.read @cache : tensor<1x9x3xf32>
    %12 = hlx.constant dense<4> : tensor<i32>
    %13 = hlx.insert %11, %10, %12 : (tensor<1x9x3xf32>, tensor<1x2x3xf32>, tensor<i32>) -> tensor<1x9x3xf32>
    hlx.write @cache, %13 : tensor<1x9x3xf32>
  }
  hlx.entry @reductions {
    %0 = hlx.read @w : tensor<2x3xf32>
    %1 = hlx.reduce logsumexp %0 axis 1 : tensor<2x3xf32> -> tensor<2xf32>
    %2 = hlx.constant dense<1.000000e+00> : tensor<128x2xf32>
    %3 = hlx.matmul %2, %0 : (tensor<128x2xf32>, tensor<2x3xf32>) -> tensor<128x3xf32>
    %4 = hlx.reshape %0 : tensor<2x3xf32> -> tensor<1x2x3xf32>
    %5 = hlx.constant dense<[0, 128]> : tensor<2xi32>
    %6 = hlx.grouped_matmul rows %2, %4, %5 : (tensor<128x2xf32>, tensor<1x2x3xf32>, tensor<2xi32>) -> tensor<128x3xf32>
    %values, %indices = hlx.topk %0 : (tensor<2x3xf32>) -> (tensor<2x2xf32>, tensor<2x2xi32>)
  }
  hlx.entry @composites {
    %0 = hlx.read @w : tensor<2x3xf32>
    %1 = hlx.softmax %0 : tensor<2x3xf32> -> tensor<2x3xf32>
    %result, %scale = hlx.norm rms %0 epsilon 1.000000e-05 : tensor<2x3xf32> -> tensor<2x3xf32>, tensor<2xf32>
    %2 = hlx.iota axis 0 : tensor<2xi32>
    %losses, %log_sum = hlx.cross_entropy %0, %2 : (tensor<2x3xf32>, tensor<2xi32>) -> (tensor<2xf32>, tensor<2xf32>)
    %3 = hlx.reshape %0 : tensor<2x3xf32> -> tensor<1x2x1x3xf32>
    %4 = hlx.constant dense<0> : tensor<i32>
    %result_0, %log_sum_1 = hlx.attention %3, %3, %3 position %4 {ahead = 0 : i64, scale = 5.000000e-01 : f64} : (tensor<1x2x1x3xf32>, tensor<1x2x1x3xf32>, tensor<1x2x1x3xf32>, tensor<i32>) -> (tensor<1x2x1x3xf32>, tensor<1x1x2x2xf32>)
    %query_grad, %key_grad, %value_grad = hlx.attention_grad %3, %3, %3, %result_0, %log_sum_1, %3 {scale = 5.000000e-01 : f64} : (tensor<1x2x1x3xf32>, tensor<1x2x1x3xf32>, tensor<1x2x1x3xf32>, tensor<1x2x1x3xf32>, tensor<1x1x2x2xf32>, tensor<1x2x1x3xf32>) -> (tensor<1x2x1x3xf32>, tensor<1x2x1x3xf32>, tensor<1x2x1x3xf32>)
  }
}
