find_library(HLX_SHADERC shaderc REQUIRED)
hlx_unit_test(executor-test hlx-train hlx::runtime ${HLX_SHADERC})
set_tests_properties(executor-test PROPERTIES ENVIRONMENT "HLX_VALIDATE=1;HLX_CACHE_DIR=${PROJECT_BINARY_DIR}/test/cache")
