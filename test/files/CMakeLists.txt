hlx_unit_test(files-test hlx-plan)
