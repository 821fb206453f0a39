# One layer of Llama 3 8B's shape, with a small vocabulary. More layers would bring no other kernels.
layers: 1
width: 4096
vocabulary: 4096
norm: rms
positions: rotary
bias: false
attention: {heads: 32, kv_heads: 8}
mlp: {width: 14336, activation: swiglu}
training: {batch: 1, sequence: 2048}
