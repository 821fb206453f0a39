hlx_unit_test(transformer-test hlx-spec hlx-narrow hlx-interpreter hlx-training)
