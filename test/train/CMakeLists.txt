hlx_unit_test(train-test hlx-train)
