# GPT-2 124M. Train it on token files, or give GPT-2's tokenizer.json with `hlxc --tokenizer`.
layers: 12
width: 768
vocabulary: 50_257
tie_embeddings: true

attention:
  heads: 12

mlp:
  activation: gelu_tanh

training:
  batch: 16
  sequence: 1024
  steps: 20_000
  optimizer: adamw
  learning_rate: 6e-4
  min_learning_rate: 6e-5
  schedule: cosine
  warmup_steps: 700
  beta2: 0.95
  weight_decay: 0.1
  clip_norm: 1.0
