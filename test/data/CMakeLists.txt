hlx_unit_test(data-test hlx-data)
