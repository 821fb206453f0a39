layers: 1
width: 16
norm: rms
positions: rotary
bias: false
tie_embeddings: true
attention: {heads: 1}
mlp: {width: 16}
training: {batch: 2, sequence: 16, learning_rate: 0.02}
