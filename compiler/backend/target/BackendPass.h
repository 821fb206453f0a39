#pragma once

#include "compiler/backend/target/Target.h"
#include "llvm/ADT/StringExtras.h"

namespace hlx {

/// Runs a stage as an hlx-opt pass, with the options in an argument such as `coopmat,all,explain`.
template <void (*Stage)(ModuleOp, const BackendOptions &)>
LogicalResult runBackendPass(ModuleOp module, StringRef argument) {
  BackendOptions options;
  for (StringRef word : llvm::split(argument, ',')) {
    if (std::optional<Target> target = parseTarget(word))
      options.target = *target;
    else if (word == "none" || word == "auto" || word == "all")
      options.fuse = word == "none" ? FuseMode::None : word == "all" ? FuseMode::All : FuseMode::Auto;
    else if (word == "explain")
      options.explainFusion = true;
    else if (!word.empty())
      return mlir::emitError(module.getLoc()) << "'" << word << "' is not a target, a fusion mode or 'explain'";
  }
  Stage(module, options);
  return success();
}

} // namespace hlx
