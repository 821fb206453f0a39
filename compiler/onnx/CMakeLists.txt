find_package(ONNX 1.22 REQUIRED CONFIG)
hlx_library(hlx-onnx hlx-graph hlx-interpreter hlx-recognise hlx-tensor hlx-training)
target_link_libraries(hlx-onnx PRIVATE ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
