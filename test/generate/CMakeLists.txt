hlx_unit_test(generate-test hlx-generate hlx-driver hlx-test-models)
