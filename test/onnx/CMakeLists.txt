hlx_unit_test(onnx-test hlx-onnx hlx-training)
