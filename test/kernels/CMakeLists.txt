hlx_unit_test(hlx-kernel-tests hlx-test-support hlx-driver hlx-executor)
