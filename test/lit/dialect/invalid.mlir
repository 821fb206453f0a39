// RUN: hlx-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{expects an offset only within another buffer}}
hlx.buffer parameter @w : tensor<2xf32> {offset = 64}

// -----

hlx.buffer input @x : tensor<2xf32>
hlx.entry @forward {
  // expected-error @+1 {{but @x has 'tensor<2xf32>'}}
  %x = hlx.read @x : tensor<3xf32>
}

// -----

hlx.buffer state @x : tensor<2xf32>
hlx.entry @forward {
  %x = hlx.read @x : tensor<2xf32>
  hlx.write @x, %x : tensor<2xf32>
  // expected-error @+1 {{writes @x a second time}}
  hlx.write @x, %x : tensor<2xf32>
}

// -----

hlx.entry @forward {
  // expected-error @+1 {{names no buffer: @missing}}
  %0 = hlx.read @missing : tensor<2xf32>
}

// -----

hlx.entry @forward {
  %a = hlx.constant dense<0> : tensor<2xi32>
  // expected-error @+1 {{expects floats}}
  %y = hlx.unary exp %a : tensor<2xi32>
}

// -----

hlx.entry @forward {
  %a = hlx.constant dense<0.0> : tensor<2xf32>
  // expected-error @+1 {{expects booleans or integers}}
  %y = hlx.binary xor %a, %a : tensor<2xf32>
}

// -----

hlx.entry @forward {
  // expected-error @+1 {{expects an axis below the rank, got 1}}
  %y = hlx.iota axis 1 : tensor<2xi32>
}

// -----

hlx.entry @forward {
  %a = hlx.constant dense<0> : tensor<3xi32>
  // expected-error @+1 {{expects a key of shape [4], got [3]}}
  %y = hlx.random %a stream 0 : tensor<3xi32> -> tensor<2xf32>
}

// -----

hlx.entry @forward {
  %a = hlx.constant dense<0.0> : tensor<6xf32>
  // expected-error @+1 {{expects the same number of elements}}
  %y = hlx.reshape %a : tensor<6xf32> -> tensor<2x2xf32>
}

// -----

hlx.entry @forward {
  %a = hlx.constant dense<0.0> : tensor<2x2xf32>
  // expected-error @+1 {{expects a permutation of the axes}}
  %y = hlx.transpose %a [1, 1] : tensor<2x2xf32> -> tensor<2x2xf32>
}

// -----

hlx.entry @forward {
  %a = hlx.constant dense<0.0> : tensor<2xf32>
  // expected-error @+1 {{only axes of size one to change}}
  %y = hlx.broadcast %a : tensor<2xf32> -> tensor<4xf32>
}

// -----

hlx.entry @forward {
  %a = hlx.constant dense<0.0> : tensor<6xf32>
  // expected-error @+1 {{a range inside the axis}}
  %y = hlx.slice %a axis 0 start 2 stride 2 : tensor<6xf32> -> tensor<3xf32>
}

// -----

hlx.entry @forward {
  %a = hlx.constant dense<0.0> : tensor<2xf32>
  // expected-error @+1 {{a non-zero stride}}
  %y = hlx.pad %a axis 0 start 0 stride 0 : tensor<2xf32> -> tensor<3xf32>
}

// -----

hlx.entry @forward {
  %a = hlx.constant dense<0.0> : tensor<2xf32>
  // expected-error @+1 {{expects a result of shape [4], got [5]}}
  %y = hlx.concat %a, %a axis 0 : (tensor<2xf32>, tensor<2xf32>) -> tensor<5xf32>
}

// -----

hlx.entry @forward {
  %a = hlx.constant dense<0> : tensor<2xi32>
  // expected-error @+1 {{integers for all but logsumexp}}
  %y = hlx.reduce logsumexp %a axis 0 : tensor<2xi32> -> tensor<i32>
}

// -----

hlx.entry @forward {
  %a = hlx.constant dense<0.0> : tensor<2x3xf32>
  %b = hlx.constant dense<0.0> : tensor<2x4xf32>
  // expected-error @+1 {{expects a right operand of shape [3, 4], got [2, 4]}}
  %y = hlx.matmul %a, %b : (tensor<2x3xf32>, tensor<2x4xf32>) -> tensor<2x4xf32>
}

// -----

hlx.entry @forward {
  %a = hlx.constant dense<0.0> : tensor<2x3xf32>
  %b = hlx.constant dense<0.0> : tensor<1x3x4xf32>
  %c = hlx.constant dense<0> : tensor<2xi32>
  // expected-error @+1 {{a multiple of 128}}
  %y = hlx.grouped_matmul rows %a, %b, %c : (tensor<2x3xf32>, tensor<1x3x4xf32>, tensor<2xi32>) -> tensor<2x4xf32>
}

// -----

hlx.entry @forward {
  %a = hlx.constant dense<0.0> : tensor<1x2x3xf32>
  %b = hlx.constant dense<0> : tensor<2x5xi32>
  // expected-error @+1 {{expects indices of shape [1, 5], got [2, 5]}}
  %y = hlx.gather %a, %b : (tensor<1x2x3xf32>, tensor<2x5xi32>) -> tensor<1x5x3xf32>
}

// -----

hlx.entry @forward {
  %a = hlx.constant dense<0.0> : tensor<1x2x3xf32>
  %b = hlx.constant dense<0> : tensor<1x5xi32>
  // expected-error @+1 {{expects updates of shape [1, 5, 3], got [1, 2, 3]}}
  %y = hlx.scatter add %a, %b, %a : (tensor<1x2x3xf32>, tensor<1x5xi32>, tensor<1x2x3xf32>) -> tensor<1x2x3xf32>
}

// -----

hlx.entry @forward {
  %a = hlx.constant dense<0.0> : tensor<1x2x3xf32>
  %b = hlx.constant dense<0> : tensor<2xi32>
  // expected-error @+1 {{expects a position of shape [1], got [2]}}
  %y = hlx.insert %a, %a, %b : (tensor<1x2x3xf32>, tensor<1x2x3xf32>, tensor<2xi32>) -> tensor<1x2x3xf32>
}

// -----

hlx.entry @forward {
  %a = hlx.constant dense<0.0> : tensor<1x2xf32>
  // expected-error @+1 {{no more results than columns}}
  %y:2 = hlx.topk %a : (tensor<1x2xf32>) -> (tensor<1x3xf32>, tensor<1x3xi32>)
}

// -----

hlx.entry @forward {
  %a = hlx.constant dense<0.0> : tensor<2x3xf32>
  // expected-error @+1 {{expects a scale of shape [2], got [3]}}
  %y:2 = hlx.norm layer %a epsilon 0.0 : tensor<2x3xf32> -> tensor<2x3xf32>, tensor<3xf32>
}

// -----

hlx.entry @forward {
  %a = hlx.constant dense<0.0> : tensor<2x3xf32>
  %b = hlx.constant dense<0> : tensor<3xi32>
  // expected-error @+1 {{expects labels of shape [2], got [3]}}
  %y:2 = hlx.cross_entropy %a, %b : (tensor<2x3xf32>, tensor<3xi32>) -> (tensor<2xf32>, tensor<2xf32>)
}

// -----

hlx.entry @forward {
  %a = hlx.constant dense<0.0> : tensor<1x1x3x4xf32>
  %b = hlx.constant dense<0.0> : tensor<1x1x2x4xf32>
  // expected-error @+1 {{the key heads to divide the query heads}}
  %y:2 = hlx.attention %a, %b, %b {scale = 1.0} : (tensor<1x1x3x4xf32>, tensor<1x1x2x4xf32>, tensor<1x1x2x4xf32>) -> (tensor<1x1x3x4xf32>, tensor<1x3x1x2xf32>)
}

// -----

hlx.entry @forward {
  %a = hlx.constant dense<0.0> : tensor<2xf32>
  // expected-error @+1 {{expects to yield its results}}
  %y = hlx.kernel map "k" (%a) : (tensor<2xf32>) -> tensor<3xf32> {
  ^bb0(%x: tensor<2xf32>):
    hlx.yield %x : tensor<2xf32>
  }
}

// -----

hlx.entry @forward {
  %a = hlx.constant dense<0.0> : tensor<16x16xf16>
  // expected-error @+1 {{to be read only by products, on the side that its type names}}
  %f = hlx.to_fragments %a : (tensor<16x16xf16>) -> tensor<16x16xf16, "rhs_fragments">
  %y = hlx.matmul %f, %a : (tensor<16x16xf16, "rhs_fragments">, tensor<16x16xf16>) -> tensor<16x16xf16>
}

// -----

hlx.entry @forward {
  %a = hlx.constant dense<0.0> : tensor<16x16xf16>
  // expected-error @+1 {{to be the only use of a product}}
  %halves:2 = hlx.unzip %a : (tensor<16x16xf16>) -> (tensor<16x8xf16>, tensor<16x8xf16>)
}
