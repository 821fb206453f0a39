// RUN: not hlx-opt --fuse=coopmat,explian %s 2>&1 | FileCheck %s
// RUN: not hlx-opt --assign-precision=explian %s 2>&1 | FileCheck %s

// CHECK: no such option explian
hlx.buffer input @x : tensor<4xf32>
