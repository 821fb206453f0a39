#pragma once

#include "compiler/driver/Compile.h"
#include "compiler/driver/ExportModel.h"

#include <variant>

namespace hlx {

/// What can be printed, in the order in which it is made.
enum class Stage { None, Import, Grad, Fused, Glsl, Spirv };

struct Arguments {
  LoadOptions load;
  CompileOptions compile;
  std::string planPath, dumpFolder;
  Stage emit = Stage::None;
  /// Whether frozen matrices go into a weights file. By default the model decides.
  std::optional<bool> sharesWeights;
  bool explain = false;
  /// Whether any of MLIR's own flags was given.
  bool hasMlirFlags = false;
  ExportOptions exported;

  /// Whether the run goes all the way to a program.
  bool needsEveryStage() const { return !planPath.empty() || !dumpFolder.empty(); }
};

/// The arguments, or the exit status after help, the version or wrong usage has been printed.
std::variant<Arguments, int> parseArguments(int argc, char **argv);

} // namespace hlx
