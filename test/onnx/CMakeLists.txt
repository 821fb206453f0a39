find_package(ONNX 1.22 REQUIRED CONFIG)
hlx_unit_test(onnx-test hlx-onnx hlx-training ONNX::onnx_proto protobuf::libprotobuf)
