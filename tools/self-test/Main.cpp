// Writes the plans of `hlx-run --self-test`. It runs during the build, and is not installed.
#include "compiler/driver/Compile.h"
#include "compiler/driver/Diagnostics.h"
#include "compiler/driver/SelfTestModel.h"

namespace {

bool writeSelfTest(const char *path, bool withInt8Products) {
  mlir::MLIRContext context;
  hlx::Model model = hlx::buildSelfTestModel(context, withInt8Products);
  llvm::FailureOr<hlx::SharedBytes> plan = hlx::compileToPlan(
      model, {.loss = hlx::plan::Loss::None, .targets = {hlx::kAllTargets.begin(), hlx::kAllTargets.end()}});
  return succeeded(plan) && succeeded(hlx::report(context, hlx::writeFile(path, plan->text())));
}

} // namespace

int main(int argc, char **argv) {
  if (argc != 3) {
    llvm::errs() << "usage: write-self-test PLAN PLAN_WITH_INT8\n";
    return 2;
  }
  return writeSelfTest(argv[1], false) && writeSelfTest(argv[2], true) ? 0 : 1;
}
