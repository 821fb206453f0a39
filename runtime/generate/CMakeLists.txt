hlx_library(hlx-generation hlx-executor hlx-tokenizer)
