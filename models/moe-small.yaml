# A byte-level mixture of experts: each token goes through 2 of 8. Every second layer sees only the last 64 tokens.
layers: 4
width: 256
vocabulary: 260
norm: rms
positions: rotary
bias: false

attention:
  heads: 4
  kv_heads: 2
  window: [64, 0]

mlp:
  width: 512
  activation: swiglu
  experts: 8
  experts_per_token: 2
  balance_loss: 0.01

training:
  batch: 32
  sequence: 256
  steps: 2000
  optimizer: adamw
  learning_rate: 1e-3
  min_learning_rate: 1e-4
  schedule: cosine
  warmup_steps: 100
  beta2: 0.95
  weight_decay: 0.1
  clip_norm: 1.0
  dropout: 0.1
  validation_split: 0.1
  validate_every: 250
