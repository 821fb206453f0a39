// Runs single passes on textual IR, for tests and for people who work on the compiler.
#include "compiler/ir/RegisteredPass.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

namespace {

class FunctionPass : public mlir::PassWrapper<FunctionPass, mlir::OperationPass<mlir::ModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(FunctionPass)

  FunctionPass(const hlx::RegisteredPass &pass, llvm::StringRef argument) : pass(pass), argument(argument) {}

  llvm::StringRef getName() const override { return pass.name; }

  void runOnOperation() override {
    if (failed(pass.run(getOperation(), argument)))
      signalPassFailure();
  }

private:
  const hlx::RegisteredPass &pass;
  std::string argument;
};

constexpr const char *kOverview = R"(Runs HLX passes on MLIR text.

Examples:
  hlxc model.onnx --emit import | hlx-opt --simplify --decompose
  hlx-opt model.mlir --add-training=cross-entropy --simplify
)";

} // namespace

int main(int argc, char **argv) {
  for (const hlx::RegisteredPass *pass : hlx::RegisteredPass::all())
    mlir::registerPassPipeline(
        pass->name, pass->summary,
        [pass](mlir::OpPassManager &manager, llvm::StringRef argument, auto /*reportError*/) {
          manager.addPass(std::make_unique<FunctionPass>(*pass, argument));
          return mlir::success();
        },
        [](auto /*visitOptions*/) {});
  llvm::cl::SetVersionPrinter([](llvm::raw_ostream &out) { out << "hlx-opt " HLX_VERSION "\n"; });

  mlir::DialectRegistry registry;
  registry.insert<hlx::HlxDialect>();
  return mlir::asMainReturnCode(mlir::MlirOptMain(argc, argv, kOverview, registry));
}
