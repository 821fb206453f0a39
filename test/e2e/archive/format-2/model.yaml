layers: 1
width: 4
tie_embeddings: true
init_stddev: 0.5
attention: {heads: 1}
mlp: {width: 8}
training: {batch: 2, sequence: 8, learning_rate: 0.03, dropout: 0.1}
