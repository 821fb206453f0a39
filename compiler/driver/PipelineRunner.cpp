#include "compiler/driver/PipelineRunner.h"

#include "compiler/driver/Pipelines.h"
#include "mlir/IR/AsmState.h"

namespace hlx {

PipelineRunner::PipelineRunner(bool followsMlirFlags) : followsMlirFlags(followsMlirFlags) {
  if (followsMlirFlags)
    mlir::applyDefaultTimingManagerCLOptions(timing);
  total = timing.getRootScope();
}

LogicalResult PipelineRunner::run(ModuleOp module, const llvm::Twine &name, mlir::PassManager &passes) {
  // MLIR refuses to print a whole module from a pass while other threads may run.
  if (followsMlirFlags) {
    module.getContext()->disableMultithreading();
    if (failed(mlir::applyPassManagerCLOptions(passes)))
      return failure();
  }
  mlir::TimingScope scope = time(name);
  passes.enableTiming(scope);
  return passes.run(module);
}

LogicalResult parseMlirFlags(ArrayRef<std::string> flags) {
  // --mlir-print-ir-after=NAME looks passes up.
  registerPassesAndPipelines();
  mlir::registerAsmPrinterCLOptions();
  mlir::registerPassManagerCLOptions();
  mlir::registerDefaultTimingManagerCLOptions();

  SmallVector<const char *> words{"hlxc"};
  for (const std::string &flag : flags)
    words.push_back(flag.c_str());
  return success(llvm::cl::ParseCommandLineOptions(int(words.size()), words.data(), "", &llvm::nulls()));
}

} // namespace hlx
