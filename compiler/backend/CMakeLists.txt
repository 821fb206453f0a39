hlx_library(hlx-backend hlx-precision hlx-fusion hlx-codegen hlx-schedule hlx-tensor)
