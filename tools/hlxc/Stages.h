#pragma once

#include "tools/hlxc/Arguments.h"

namespace hlx {

/// Serves `--emit` and `--dump-dir`: each method prints or saves a stage if it was asked for.
class StagePrinter {
public:
  explicit StagePrinter(const Arguments &arguments) : emit(arguments.emit), folder(arguments.dumpFolder) {}

  Status showGraph(Stage stage, ModuleOp module) const;
  Status showKernels(ArrayRef<TargetBuild> builds) const;
  Status showCode(ArrayRef<TargetBuild> builds) const;

private:
  Status dump(const std::string &relativePath, llvm::function_ref<std::string()> contents) const;

  Stage emit;
  std::string folder;
};

/// Writes to standard output, and fails if that is closed or full.
Status printResult(std::string_view text);

} // namespace hlx
