#pragma once

#include "dialects/hlx/Ops.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Support/Timing.h"

namespace hlx {

/// Runs the pipelines of one compilation, and shows of them what MLIR's own flags ask for. A report for --mlir-timing
/// is printed when it is destroyed.
class PipelineRunner {
public:
  /// To follow flags such as `--mlir-print-ir-after-all`, call parseMlirFlags first.
  explicit PipelineRunner(bool followsMlirFlags = false);

  template <typename Options>
  LogicalResult run(ModuleOp module, const llvm::Twine &name, void (*build)(mlir::OpPassManager &, const Options &),
                    const Options &options) {
    mlir::PassManager passes(module->getName());
    build(passes, options);
    return run(module, name, passes);
  }

  /// Times work that is no pass, for as long as the result lives.
  mlir::TimingScope time(const llvm::Twine &name) { return total.nest(name.str()); }

private:
  LogicalResult run(ModuleOp module, const llvm::Twine &name, mlir::PassManager &passes);

  bool followsMlirFlags;
  mlir::DefaultTimingManager timing;
  mlir::TimingScope total;
};

/// Sets MLIR's global options for printing IR and for timing. Call it once.
LogicalResult parseMlirFlags(ArrayRef<std::string> flags);

} // namespace hlx
