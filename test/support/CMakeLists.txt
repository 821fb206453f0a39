hlx_library(hlx-test-support hlx-training hlx-interpreter hlx-tensor GTest::gtest)
