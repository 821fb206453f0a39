hlx_library(hlx-load hlx-driver hlx-lora hlx-spec hlx-generate $<TARGET_NAME_IF_EXISTS:hlx-onnx>
            $<TARGET_NAME_IF_EXISTS:hlx-recognise> hlx-huggingface
            hlx-narrow hlx-tokenizer)
