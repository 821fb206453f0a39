#include "compiler/driver/Diagnostics.h"
#include "compiler/driver/WeightBlobs.h"
#include "compiler/training/Training.h"
#include "runtime/plan/SharedWeights.h"
#include "runtime/support/Files.h"
#include "runtime/support/Paths.h"
#include "runtime/support/System.h"
#include "runtime/support/Text.h"
#include "tools/hlxc/Stages.h"
#include "tools/hlxc/Summary.h"
#include "llvm/ADT/StringSet.h"

#include <filesystem>

namespace hlx {
namespace {

/// Refuses, before any work is done, a destination that cannot be written or that would replace an input.
Status checkDestination(const std::string &path, const LoadOptions &load, bool isFile) {
  namespace fs = std::filesystem;
  if (path.empty())
    return {};
  std::error_code ignored;
  std::vector<std::string> inputs = load.weightFiles;
  inputs.insert(inputs.end(), {load.path, load.tokenizerFile});
  for (const std::string &input : inputs)
    if (fs::equivalent(path, input, ignored))
      return Status::error(inQuotes(path), " is also an input, which would be lost");
  if (isFile && fs::is_directory(path, ignored))
    return Status::error("cannot write ", inQuotes(path), ": it is a folder");
  if (fs::path folder = fs::path(path).parent_path(); isFile && !folder.empty() && !fs::is_directory(folder, ignored))
    return Status::error("cannot write ", inQuotes(path), ": there is no folder ", inQuotes(folder.string()));
  return {};
}

class Run {
public:
  Run(MLIRContext &context, Arguments &arguments)
      : context(context), arguments(arguments), stages(arguments), runner(arguments.hasMlirFlags) {}

  LogicalResult run() {
    if (fails(locateModel(arguments.load)) || fails(checkDestination(arguments.planPath, arguments.load, true)) ||
        fails(checkDestination(arguments.exported.path, arguments.load, false)))
      return failure();
    FailureOr<Model> model = importModel(context, arguments.load, runner);
    if (failed(model))
      return failure();
    if (arguments.exported.path.empty())
      return compile(*model);
    if (fails(exportModel(*model, arguments.load, arguments.exported)))
      return failure();
    llvm::errs() << "wrote " << printable(arguments.exported.path) << '\n';
    return success();
  }

private:
  bool fails(const Status &status) { return failed(report(context, status)); }

  bool needs(Stage stage) const {
    return arguments.needsEveryStage() || arguments.emit >= stage ||
           (arguments.compile.backend.explainFusion && stage <= Stage::Fused);
  }

  LogicalResult compile(Model &model) {
    if (failed(customizeModel(model, arguments.load, runner)) ||
        (arguments.explain && fails(printResult(explainTensors(model)))) ||
        fails(stages.showGraph(Stage::Import, *model.module)))
      return failure();
    if (!needs(Stage::Grad))
      return success();

    CompileOptions options = arguments.compile;
    // Whoever freezes some weights means to train, so having nothing left to train is an error.
    if (!options.loss && !arguments.load.import.freeze.empty() && chooseLoss(*model.module) == plan::Loss::None)
      options.loss = plan::Loss::CrossEntropy;
    FailureOr<plan::Loss> loss = buildStep(*model.module, options, runner);
    if (failed(loss) || fails(stages.showGraph(Stage::Grad, *model.module)))
      return failure();
    if (!needs(Stage::Fused))
      return success();

    FailureOr<std::vector<TargetBuild>> builds = lowerForTargets(*model.module, arguments.compile, runner);
    if (failed(builds) || fails(stages.showKernels(*builds)))
      return failure();
    if (!needs(Stage::Glsl))
      return success();

    mlir::TimingScope generating = runner.time("Code generation");
    if (failed(generateCode(*builds)) || fails(stages.showCode(*builds)))
      return failure();
    generating.stop();
    mlir::TimingScope writing = runner.time("Writing the plan");
    return failure(!arguments.planPath.empty() && fails(writePlan(model, *loss, *builds)));
  }

  Status writePlan(const Model &model, plan::Loss loss, std::vector<TargetBuild> &builds) const {
    const std::string &path = arguments.planPath;
    bool hasFolder = !path.starts_with("/dev/") && !isPipe(path);
    if (arguments.sharesWeights == true && !hasFolder)
      return Status::error("--share-weights writes a file beside the plan, and ", inQuotes(path), " is in no folder");
    HLX_ASSIGN(AssembledPlan plan,
               assemblePlan(model, loss, builds,
                            arguments.sharesWeights.value_or(hasFolder && hasLargeQuantisedWeights(model))));
    std::string weightsNote;
    if (plan.table.shared_weights) {
      std::string weightsPath = sharedWeightsPath(path, plan.table.shared_weights->key);
      HLX_ASSIGN(bool isNew, writeSharedWeights(weightsPath, plan.writer.sharedBlobs()));
      weightsNote = joined(isNew ? "wrote " : "shares ", printable(weightsPath), ", which the plan needs beside it\n");
    }
    HLX_TRY(plan.writer.write(path, plan.table));
    llvm::errs() << summarize(model, plan.table) << weightsNote << "wrote " << printable(path) << '\n';
    return {};
  }

  MLIRContext &context;
  Arguments &arguments;
  StagePrinter stages;
  PipelineRunner runner;
};

int run(Arguments &arguments) {
  MLIRContext context;
  context.printOpOnDiagnostic(false);
  // Every target and entry meets the same fault or declines the same fusion.
  llvm::StringSet<> said;
  mlir::ScopedDiagnosticHandler handler(&context, [&](mlir::Diagnostic &diagnostic) {
    if (std::string text = describe(diagnostic); said.insert(text).second)
      llvm::errs() << "hlxc: " << text << '\n';
  });
  return failed(Run(context, arguments).run());
}

} // namespace
} // namespace hlx

int main(int argc, char **argv) {
  hlx::ignoreWriteSignals();
  hlx::protectInputFiles();
  auto parsed = hlx::parseArguments(argc, argv);
  if (const int *status = std::get_if<int>(&parsed))
    return *status;
  try {
    return hlx::run(std::get<hlx::Arguments>(parsed));
  } catch (const std::bad_alloc &) {
    llvm::errs() << "hlxc: error: out of host memory\n";
  } catch (const std::exception &error) {
    llvm::errs() << "hlxc: error: " << hlx::printable(error.what()) << '\n';
  }
  return 1;
}
