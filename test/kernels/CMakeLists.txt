hlx_unit_test(hlx-kernel-tests hlx-test-support hlx-driver hlx-executor)

# lavapipe's subgroups have a lane for each 32 bits of its vectors: 8 by default.
foreach(lanes 4 16)
  math(EXPR bits "32 * ${lanes}")
  add_test(NAME hlx-kernel-tests-subgroup-${lanes}
           COMMAND hlx-kernel-tests --gtest_brief=1 --gtest_filter=Table/KernelTest.*_portable_fused)
  set_tests_properties(hlx-kernel-tests-subgroup-${lanes} PROPERTIES ENVIRONMENT LP_NATIVE_VECTOR_WIDTH=${bits})
endforeach()
