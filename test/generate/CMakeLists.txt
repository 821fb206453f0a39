hlx_unit_test(generate-test hlx-generation hlx-driver hlx-test-models)
