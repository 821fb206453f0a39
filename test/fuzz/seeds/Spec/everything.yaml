layers: &two 2
width: 1_6
norm: RMS
positions: rotary
context: 8
attention: {kind: causal, heads: [*two, 4], kv_heads: 1, head_size: 4, window: [3, 0], qk_norm: true}
mlp: {width: 8, activation: swiglu, experts: 4, experts_per_token: 2, balance_loss: 1e-2}
training:
  batch: 2
  sequence: 8
  optimizer: adamw
  learning_rate: 3e-4
  schedule: cosine
  steps: 10
