# A byte-level GPT with nanoGPT's recipe for Tiny Shakespeare. Pass the text with `hlx-run --data`.
layers: 6
width: 384
vocabulary: 260
tie_embeddings: true

attention:
  heads: 6

mlp:
  activation: gelu_tanh

training:
  batch: 64
  sequence: 256
  steps: 5000
  optimizer: adamw
  learning_rate: 1e-3
  min_learning_rate: 1e-4
  schedule: cosine
  warmup_steps: 100
  beta2: 0.99
  weight_decay: 0.1
  clip_norm: 1.0
  dropout: 0.2
  validation_split: 0.1
  validate_every: 250
