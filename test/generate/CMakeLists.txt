hlx_unit_test(generate-test hlx-generate hlx-train hlx-driver hlx-test-models)
