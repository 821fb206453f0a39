// The input is an ONNX model: as text if it starts with '<', else binary. What is imported must verify.
#include "compiler/frontend/onnx/Import.h"
#include "mlir/IR/Verifier.h"
#include "test/fuzz/Input.h"

using namespace hlx;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  fuzz::InputFile file(size && data[0] == '<' ? ".onnxtxt" : ".onnx", data, size);
  MLIRContext context(MLIRContext::Threading::DISABLED);
  FailureOr<Model> model;
  {
    mlir::ScopedDiagnosticHandler quiet(&context, [](mlir::Diagnostic &) {});
    model = importOnnx(file.path, {}, context);
  }
  if (succeeded(model) && failed(mlir::verify(*model->module)))
    std::abort();
  return 0;
}
