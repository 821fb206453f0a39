// RUN: hlx-opt %s --split-input-file --add-training=cross-entropy --verify-diagnostics

// expected-error @unknown {{the model has no trainable parameter; pass --loss none}}
hlx.entry @forward {
  %unused = hlx.iota axis 0 : tensor<2xi32>
}

// -----

// expected-error @unknown {{for regression pass --loss mse}}
hlx.buffer parameter @w : tensor<4x1xf32>
hlx.buffer output @y : tensor<4x1xf32>
hlx.entry @forward {
  %w = hlx.read @w : tensor<4x1xf32>
  hlx.write @y, %w : tensor<4x1xf32>
}

// -----

// expected-error @unknown {{the first output, 'y', depends on no trainable parameter}}
hlx.buffer parameter @w : tensor<4xf32>
hlx.buffer output @y : tensor<4xf32>
hlx.entry @forward {
  %w = hlx.read @w : tensor<4xf32>
  %y = hlx.unary floor %w : tensor<4xf32>
  hlx.write @y, %y : tensor<4xf32>
}

// -----

// expected-error @unknown {{the loss needs an input 'labels' of}}
hlx.buffer input @labels : tensor<4xf32>
hlx.buffer parameter @w : tensor<4xf32>
hlx.buffer output @y : tensor<4xf32>
hlx.entry @forward {
  %w = hlx.read @w : tensor<4xf32>
  hlx.write @y, %w : tensor<4xf32>
}

// -----

hlx.buffer parameter @w : tensor<4xf32>
hlx.buffer output @y : tensor<4xf32>
hlx.entry @forward {
  %w = hlx.read @w : tensor<4xf32>
  // expected-error @+1 {{has no gradient}}
  %y = hlx.unary gelu_slope %w : tensor<4xf32>
  hlx.write @y, %y : tensor<4xf32>
}

// -----

// expected-warning @unknown {{the first output, 'y', comes from a softmax}}
hlx.buffer parameter @w : tensor<4xf32>
hlx.buffer output @y : tensor<4xf32>
hlx.entry @forward {
  %w = hlx.read @w : tensor<4xf32>
  %y = hlx.softmax %w : tensor<4xf32> -> tensor<4xf32>
  hlx.write @y, %y : tensor<4xf32>
}
