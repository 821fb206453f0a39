// Runs passes and pipelines on textual IR, for tests and for people who work on the compiler.
#include "compiler/driver/Pipelines.h"
#include "dialects/hlx/KernelConfig.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "tools/hlx-opt/ShortOptions.h"

namespace {

constexpr const char *kOverview = R"(Runs HLX passes on MLIR text.

Examples:
  hlxc model.onnx --emit import | hlx-opt --simplify --decompose
  hlx-opt model.mlir --hlx-step=loss=mse --hlx-kernels='target=coopmat fuse=all'
)";

} // namespace

int main(int argc, char **argv) {
  hlx::registerPassesAndPipelines();
  llvm::cl::SetVersionPrinter([](llvm::raw_ostream &out) { out << "hlx-opt " HLX_VERSION "\n"; });

  std::vector<std::string> words(argv, argv + argc);
  std::vector<char *> spelledOut;
  for (std::string &word : words) {
    word = hlx::spellOutOptions(word);
    spelledOut.push_back(word.data());
  }
  mlir::DialectRegistry registry;
  registry.insert<hlx::HlxDialect, hlx::ConfigDialect>();
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc, spelledOut.data(), kOverview, registry));
}
