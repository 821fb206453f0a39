#include "tools/hlxc/Stages.h"

#include <cstring>
#include <filesystem>

namespace hlx {
namespace {

/// Printed IR can be read by hlx-opt. A dump also says which node or layer each op came from.
std::string textOf(ModuleOp module, bool withLocations) {
  std::string text;
  llvm::raw_string_ostream out(text);
  module.print(out, mlir::OpPrintingFlags().assumeVerified().enableDebugInfo(withLocations).useLocalScope());
  return text + '\n';
}

std::string targetOf(const TargetBuild &build) { return targetName(build.options.target).str(); }

} // namespace

Status printResult(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0)
    return Status::error("cannot write to standard output: ", std::strerror(errno));
  return {};
}

Status StagePrinter::dump(const std::string &relativePath, llvm::function_ref<std::string()> contents) const {
  if (folder.empty())
    return {};
  std::filesystem::path path = std::filesystem::path(folder) / relativePath;
  HLX_TRY(createFolders(path.parent_path().string()));
  return writeFile(path.string(), contents());
}

Status StagePrinter::showGraph(Stage stage, ModuleOp module) const {
  if (emit == stage)
    HLX_TRY(printResult(textOf(module, false)));
  return dump(stage == Stage::Import ? "import.mlir" : "grad.mlir", [&] { return textOf(module, true); });
}

Status StagePrinter::showKernels(ArrayRef<TargetBuild> builds) const {
  for (const TargetBuild &build : builds) {
    if (emit == Stage::Fused)
      HLX_TRY(printResult(joined(&build == builds.begin() ? "" : "// -----\n", "// target ", targetOf(build), '\n',
                                 textOf(*build.kernels, false))));
    HLX_TRY(dump(targetOf(build) + "/fused.mlir", [&] { return textOf(*build.kernels, true); }));
    HLX_TRY(dump(targetOf(build) + "/fused.dot", [&] { return drawKernels(*build.kernels); }));
  }
  return {};
}

Status StagePrinter::showCode(ArrayRef<TargetBuild> builds) const {
  for (const TargetBuild &build : builds)
    for (auto [source, module] : llvm::zip(build.compiled.glsl, build.compiled.program.modules)) {
      std::string path = targetOf(build) + "/kernels/" + source.first;
      if (emit == Stage::Glsl)
        HLX_TRY(printResult(joined("// ", path, ".glsl\n", source.second, '\n')));
      if (emit == Stage::Spirv)
        HLX_TRY(printResult(joined("; ", path, ".spvasm\n", disassemble(*module), '\n')));
      HLX_TRY(dump(path + ".glsl", [&] { return source.second; }));
      HLX_TRY(dump(path + ".spvasm", [&] { return disassemble(*module); }));
    }
  return {};
}

} // namespace hlx
