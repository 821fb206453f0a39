hlx_unit_test(hlx-pass-tests hlx-test-support)
