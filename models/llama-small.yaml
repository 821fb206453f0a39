# A byte-level model in Llama's style: RMS norm, rotary positions, grouped heads and SwiGLU.
layers: 6
width: 384
vocabulary: 260
norm: rms
positions: rotary
bias: false

attention:
  heads: 6
  kv_heads: 2

mlp:
  width: 1024
  activation: swiglu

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
