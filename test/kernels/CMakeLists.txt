hlx_unit_test(hlx-kernel-tests hlx-test-support hlx-driver hlx-executor)

# Nearly all of the time goes to lavapipe compiling shaders, so the tests are spread over the cores, start first, and
# turn off its optimiser.
function(configure_kernel_test name)
  set_tests_properties(${name} PROPERTIES COST 100 ENVIRONMENT "GALLIVM_PERF=nopt;${ARGN}")
endfunction()

configure_kernel_test(hlx-kernel-tests GTEST_TOTAL_SHARDS=4 GTEST_SHARD_INDEX=0)
foreach(shard 1 2 3)
  add_test(NAME hlx-kernel-tests-${shard} COMMAND hlx-kernel-tests --gtest_brief=1)
  configure_kernel_test(hlx-kernel-tests-${shard} GTEST_TOTAL_SHARDS=4 GTEST_SHARD_INDEX=${shard})
endforeach()

# lavapipe's subgroups have a lane for each 32 bits of its vectors: 8 by default. Tiles of products and functions of
# single elements use no subgroups, and attention uses them alike under every mask.
set(left_out convolution_ adapter_ grouped_ matmul_32x matmul_67x matmul_130x matmul_batched sibling_ frozen_ gate_
             unary binary
             attention_padded attention_dropout attention_learned attention_rising attention_window attention_prefill
             attention_*longest attention_head attention_block attention_decode_at)
list(TRANSFORM left_out REPLACE "(.+)" "*/\\1*")
list(JOIN left_out ":" left_out)
foreach(lanes 4 16)
  math(EXPR bits "32 * ${lanes}")
  add_test(NAME hlx-kernel-tests-subgroup-${lanes}
           COMMAND hlx-kernel-tests --gtest_brief=1
                   --gtest_filter=Table/KernelTest.*_portable_fused-${left_out})
  configure_kernel_test(hlx-kernel-tests-subgroup-${lanes} LP_NATIVE_VECTOR_WIDTH=${bits})
endforeach()
