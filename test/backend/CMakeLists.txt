hlx_unit_test(backend-test hlx-driver)
