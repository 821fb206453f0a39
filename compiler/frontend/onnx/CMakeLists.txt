find_package(ONNX 1.22 REQUIRED CONFIG)
hlx_library(hlx-onnx hlx-ir)
target_link_libraries(hlx-onnx PRIVATE ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
