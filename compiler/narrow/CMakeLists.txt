hlx_pass_library(hlx-narrow hlx-tensor)
