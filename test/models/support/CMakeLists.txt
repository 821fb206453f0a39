hlx_library(hlx-test-models hlx-spec)
