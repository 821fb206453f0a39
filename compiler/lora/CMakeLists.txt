hlx_pass_library(hlx-lora hlx-tensor)
