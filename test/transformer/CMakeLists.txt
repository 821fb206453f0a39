hlx_unit_test(transformer-test hlx-test-models hlx-training)
