hlx_library(hlx-load hlx-driver hlx-generate hlx-huggingface hlx-lora hlx-narrow hlx-onnx hlx-recognise hlx-spec
            hlx-tokenizer)
