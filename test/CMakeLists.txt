find_package(GTest REQUIRED CONFIG)
hlx_add_subdirectories()

# The compiler's precompiled header does not serve here, since tests are built without optimisation.
hlx_precompile_mlir(hlx-test-headers hlx-test-support hlx-kernel-tests hlx-pass-tests onnx-test backend-test)
