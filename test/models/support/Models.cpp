#include "test/models/support/Models.h"

#include "compiler/frontend/spec/ImportSpec.h"

#include "mlir/IR/Verifier.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/xxhash.h"

#include <random>

namespace hlx::test {

Model modelOf(MLIRContext &context, const std::string &yaml, const GenerationOptions &generation,
              const ImportOptions &import) {
  llvm::SmallString<128> path;
  if (llvm::sys::fs::createTemporaryFile("spec", "yaml", path) || !writeFile(path.c_str(), yaml).ok())
    llvm::report_fatal_error("cannot write the spec");
  llvm::FileRemover remover(path);
  FailureOr<Model> model = importSpec(context, path.c_str(), import, generation);
  if (failed(model) || failed(mlir::verify(*model->module)))
    llvm::report_fatal_error("the spec gives no valid model");
  return std::move(*model);
}

Elements normalValues(int64_t count, double stddev, uint32_t seed) {
  std::mt19937 generator(seed);
  std::normal_distribution<double> normal(0, stddev);
  Elements values(count);
  for (double &value : values)
    value = float(normal(generator));
  return values;
}

void setRandomWeights(ModuleOp module, Interpreter &interpreter) {
  for (BufferOp buffer : module.getOps<BufferOp>()) {
    if (buffer.getRole() != Role::Parameter)
      continue;
    Elements values =
        normalValues(buffer.getTensorType().getNumElements(), 0.3, llvm::xxh3_64bits(buffer.getUserName()));
    for (double &value : values)
      value = float(value + buffer.getInitMean().value_or(0));
    interpreter.set(buffer.getSymName(), values);
  }
}

double largestDifference(ArrayRef<double> actual, ArrayRef<double> expected) {
  double largest = actual.size() == expected.size() ? 0 : INFINITY;
  for (auto [left, right] : llvm::zip(actual, expected))
    largest = std::isnan(left - right) ? INFINITY : std::max(largest, std::fabs(left - right));
  return largest;
}

} // namespace hlx::test
