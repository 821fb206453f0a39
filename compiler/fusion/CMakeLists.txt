hlx_pass_library(hlx-fusion hlx-target hlx-decompose)
