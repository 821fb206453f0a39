#include "tools/hlx-run/SingleBatch.h"

#include "runtime/plan/StepProtocol.h"
#include "runtime/support/Lists.h"
#include "runtime/support/Text.h"
#include "runtime/tensor/Safetensors.h"

#include <cmath>

namespace hlx {
namespace {

using plan::Role;

constexpr const char *kLossName = "loss";

/// Adds each gradient, unscaled. Returns whether all are finite.
Result<bool> fetchGradients(Session &session, float lossScale, NamedTensors &results) {
  bool finite = true;
  for (const plan::Tensor *tensor : session.plan().tensors(Role::Gradient)) {
    HLX_ASSIGN(HostTensor scaled, session.get(Role::Gradient, nameOf(*tensor)));
    std::vector<float> values = scaled.toFloats();
    for (float &value : values)
      finite &= std::isfinite(value /= lossScale);
    results[tensor->name()->str()] = {ElementType::F32, scaled.shape, SharedBytes::adopt(std::move(values))};
  }
  return finite;
}

Status addLossAndGradients(Session &session, NamedTensors &results) {
  constexpr float kBackOff = 8, kLeastScale = 0x1p-12F;
  bool isScaled = session.program().initial_loss_scale() > 1;
  std::array<float, step::OptimizerSlotCount> optimizer = {};
  float &scale = optimizer[step::LossScale] = session.program().initial_loss_scale();
  for (;;) {
    HLX_TRY(session.run(step::kGradientsEntry));
    HLX_ASSIGN(HostTensor loss, session.get(Role::Output, step::kLoss));
    // A model that computes its own loss may have given it this name already.
    results.emplace(kLossName, loss);
    HLX_ASSIGN(bool finite, fetchGradients(session, scale, results));
    if (finite)
      return {};
    if (!isScaled || !std::isfinite(loss.at(0)) || scale <= kLeastScale) {
      std::fprintf(stderr, "hlx-run: warning: some gradients are not finite\n");
      return {};
    }
    scale /= kBackOff;
    std::fprintf(stderr, "The gradients overflowed; trying again with a loss scale of %g\n", scale);
    HLX_TRY(
        session.set(Role::Optimizer, step::kOptimizer, HostTensor::fromFloats({step::OptimizerSlotCount}, optimizer)));
  }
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
  HLX_ASSIGN(Session session, openSession(plan, sessionOptions(common, *plan, entries)));
  HLX_TRY(batch.checkComplete(session));
  if (plan->findTensor(Role::Input, step::kSettings))
    batch.inputs.emplace(step::kSettings, batch.settings(*plan, 0));
  for (const auto &[name, value] : batch.inputs)
    HLX_TRY(session.set(Role::Input, name, value));

  SafetensorsFile results;
  HLX_TRY(session.run(step::kForwardEntry));
  for (const plan::Tensor *output : plan->tensors(Role::Output))
    if (!isInternal(*output)) {
      HLX_ASSIGN(results.tensors[output->name()->str()], session.get(Role::Output, nameOf(*output)));
    }
  if (options.grads)
    HLX_TRY(addLossAndGradients(session, results.tensors));
  HLX_TRY(session.checkUnusedBytes());
  return writeSafetensors(options.output, results);
}

} // namespace hlx
