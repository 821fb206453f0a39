#include "tools/hlx-run/SingleBatch.h"

#include "runtime/executor/Overflow.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/support/Lists.h"
#include "runtime/support/Text.h"
#include "runtime/tensor/Safetensors.h"

namespace hlx {
namespace {

using plan::Role;

constexpr const char *kLossName = "loss";

Status addOutputs(Session &session, NamedTensors &results) {
  HLX_TRY(session.run(step::kForwardEntry));
  for (const plan::Tensor *output : session.plan().tensors(Role::Output)) {
    if (isInternal(*output))
      continue;
    HLX_ASSIGN(HostTensor value, session.get(Role::Output, nameOf(*output)));
    HLX_TRY(checkOverflow(session, *output, value));
    if (!isSound(value))
      std::fprintf(stderr, "hlx-run: warning: the output %s is not finite\n", inQuotes(nameOf(*output)).c_str());
    results[output->name()->str()] = std::move(value);
  }
  return {};
}

Status addLossAndGradients(train::Trainer &trainer, NamedTensors &results) {
  const plan::Program &program = trainer.session.program();
  HLX_ASSIGN(train::Gradients gradients, trainer.computeGradients());
  if (!isFinite(gradients.loss))
    return Status::error("the loss is not finite", float16Advice(program));
  if (!gradients.areFinite && computesInFloat16(program))
    return Status::error("some gradients are not finite at any loss scale", float16Advice(program));
  if (!gradients.areFinite)
    std::fputs("hlx-run: warning: some gradients are not finite\n", stderr);
  else if (gradients.lossScale < program.initial_loss_scale())
    std::fprintf(stderr, "The gradients overflowed, and were computed again with a loss scale of %g\n",
                 gradients.lossScale);
  // A model that computes its own loss may have given it this name already.
  results.emplace(kLossName, gradients.loss);
  for (auto &[name, value] : gradients.values)
    results[name] = std::move(value);
  return {};
}

Status checkGradientNames(const PlanFile &plan) {
  if (!plan.hasEntry(step::kGradientsEntry))
    return Status::error(inQuotes(plan.name()),
                         " has no loss, so --grads has nothing to compute; compile it with --loss");
  for (const plan::Tensor *output : plan.tensors(Role::Output))
    if (plan.findTensor(Role::Gradient, nameOf(*output)) ||
        (nameOf(*output) == kLossName && plan.table().loss() != plan::Loss::Model))
      return Status::error("--grads needs the name ", inQuotes(nameOf(*output)),
                           ", which one of the model's outputs has");
  return {};
}

} // namespace

Result<train::Trainer> openTrainer(const CommonOptions &common, const std::shared_ptr<const PlanFile> &plan,
                                   std::vector<std::string> entries) {
  const SessionOptions options = sessionOptions(common, *plan, std::move(entries));
  HLX_ASSIGN(Session session, openSession(plan, options));
  train::Recipe recipe = train::Recipe::defaultsOf(plan->table().training());
  recipe.seed = options.seed;
  recipe.dropout = common.dropout.value_or(recipe.dropout);
  return train::Trainer::create(std::move(session), std::move(recipe));
}

Result<Batch> readBatch(const PlanFile &plan, const std::string &path) {
  HLX_ASSIGN(Batch batch, Batch::read(plan, path));
  if (!batch.unknownNames.empty())
    std::fprintf(stderr, "hlx-run: warning: the plan has no input named %s\n",
                 commaSeparated(batch.unknownNames, inQuotes).c_str());
  return batch;
}

Status runSingleBatch(const CommonOptions &common, const SingleBatchOptions &options) {
  HLX_ASSIGN(auto plan, PlanFile::open(common.plan));
  HLX_TRY(checkOutputPath(options.output, common, options.input));
  std::vector<std::string> entries = {step::kForwardEntry};
  if (options.grads) {
    HLX_TRY(checkGradientNames(*plan));
    entries.emplace_back(step::kGradientsEntry);
  }
  Batch batch;
  if (!options.input.empty()) {
    HLX_ASSIGN(batch, readBatch(*plan, options.input));
  }
  HLX_ASSIGN(train::Trainer trainer, openTrainer(common, plan, entries));
  HLX_TRY(batch.checkComplete(trainer.session));
  for (const auto &[name, value] : batch.inputs)
    HLX_TRY(trainer.setInput(name, value));

  SafetensorsFile results;
  HLX_TRY(addOutputs(trainer.session, results.tensors));
  if (options.grads)
    HLX_TRY(addLossAndGradients(trainer, results.tensors));
  HLX_TRY(trainer.session.checkUnusedBytes());
  return writeSafetensors(options.output, results);
}

} // namespace hlx
