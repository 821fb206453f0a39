#include "test/support/Reference.h"

#include "compiler/training/Training.h"
#include "mlir/IR/Verifier.h"
#include "runtime/plan/StepProtocol.h"

#include <cmath>

namespace hlx::testing {
namespace {

double allowedError(const Elements &expected, double tolerance) {
  // An example's inputs are near one, so a smaller result comes from cancellation, and has the error of its terms.
  constexpr double kSmallestTerms = 0.1;
  // What float64 leaves of terms that cancel exactly, as in the gradient of a bias on attention's keys.
  constexpr double kZero = 1e-14;
  // But no other tensor may hide in that allowance.
  constexpr double kLargestShare = 1.0 / 16;
  double largest = 0;
  for (double value : expected)
    largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  double ofTerms = tolerance * kSmallestTerms;
  return largest < kZero ? ofTerms : std::max(tolerance * largest, std::min(ofTerms, kLargestShare * largest));
}

} // namespace

mlir::OwningOpRef<ModuleOp> withTraining(const Example &example) {
  mlir::OwningOpRef<ModuleOp> module = example.model.module.get().clone();
  EXPECT_TRUE(succeeded(mlir::verify(*module)) && succeeded(addTraining(*module, example.loss())) &&
              succeeded(mlir::verify(*module)));
  return module;
}

Contents startingContents(const Example &example) {
  Contents contents = example.contents;
  if (example.trains()) {
    (contents[step::kSettings] = Elements(step::SettingCount))[step::BatchWeight] = 1;
    (contents[step::kOptimizer] = Elements(step::OptimizerSlotCount))[step::LossScale] = 1;
  }
  return contents;
}

Interpreter startInterpreter(ModuleOp module, const Contents &contents) {
  Interpreter interpreter(module);
  for (const auto &[name, values] : contents)
    if (module.lookupSymbol(name))
      interpreter.set(name, values);
  for (EntryOp entry : module.getOps<EntryOp>())
    if (entry.getSymName().starts_with(step::kPrepareEntry))
      interpreter.run(entry.getSymName());
  return interpreter;
}

Contents interpret(ModuleOp module, const Contents &contents) {
  Interpreter interpreter = startInterpreter(module, contents);
  if (module.lookupSymbol(step::kGradientsEntry))
    interpreter.run(step::kGradientsEntry);
  interpreter.run(step::kForwardEntry);
  Contents results;
  for (BufferOp buffer : module.getOps<BufferOp>())
    if (llvm::is_contained({Role::Output, Role::State, Role::Gradient}, buffer.getRole()) &&
        !buffer.getSymName().starts_with("$"))
      results[buffer.getSymName().str()] = interpreter.get(buffer.getSymName());
  return results;
}

::testing::AssertionResult agree(const Elements &actual, const Elements &expected, double tolerance) {
  if (actual.size() != expected.size())
    return ::testing::AssertionFailure() << actual.size() << " elements instead of " << expected.size();
  double allowed = allowedError(expected, tolerance);
  std::vector<size_t> wrong;
  for (size_t i = 0; i < actual.size(); ++i)
    if (!(actual[i] == expected[i] || std::abs(actual[i] - expected[i]) <= allowed ||
          (std::isnan(actual[i]) && std::isnan(expected[i]))))
      wrong.push_back(i);
  if (wrong.empty())
    return ::testing::AssertionSuccess();
  auto failure = ::testing::AssertionFailure();
  failure << wrong.size() << " of " << actual.size() << " elements are off by more than " << float(allowed);
  for (size_t i : ArrayRef(wrong).take_front(3))
    failure << "; [" << i << "] is " << float(actual[i]) << ", not " << float(expected[i]);
  return failure;
}

void expectAgreement(const Contents &actual, const Contents &expected, double tolerance) {
  for (const auto &[name, values] : expected)
    if (auto result = agree(actual.contains(name) ? actual.at(name) : Elements(), values, tolerance); !result)
      ADD_FAILURE() << name << ": " << result.message();
}

} // namespace hlx::testing
