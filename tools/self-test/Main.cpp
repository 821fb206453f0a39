// Writes the plan of `hlx-run --self-test`. It runs during the build, and is not installed.
#include "compiler/driver/Compile.h"
#include "compiler/driver/Diagnostics.h"
#include "compiler/driver/SelfTestModel.h"

int main(int argc, char **argv) {
  if (argc != 2) {
    llvm::errs() << "usage: write-self-test PLAN\n";
    return 2;
  }
  mlir::MLIRContext context;
  hlx::Model model = hlx::buildSelfTestModel(context);
  llvm::FailureOr<hlx::SharedBytes> plan = hlx::compileToPlan(model, {.loss = hlx::plan::Loss::None});
  return failed(plan) || failed(hlx::report(context, hlx::writeFile(argv[1], plan->text())));
}
