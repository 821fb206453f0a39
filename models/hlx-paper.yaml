# A small model of 2,797,056 parameters that memorises a 16-example corpus. It trains even without a GPU.
layers: 4
width: 256
vocabulary: 260
context: 128

attention:
  kind: value_output
  bias: false

mlp:
  width: 1024
  activation: gelu_tanh

training:
  data: corpus.jsonl
  batch: 16
  sequence: 16
  optimizer: adam
  learning_rate: 3e-4
  epochs: 100
