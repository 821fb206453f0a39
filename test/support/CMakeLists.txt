hlx_library(hlx-test-support hlx-training hlx-tensor GTest::gtest)
