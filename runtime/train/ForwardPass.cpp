#include "runtime/train/ForwardPass.h"

#include "runtime/executor/Overflow.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/support/Text.h"

#include <cmath>

namespace hlx::train {

Result<const plan::Tensor *> findAnswers(const PlanFile &plan) {
  const int64_t rows = data::batchRows(batchInputsOf(plan));
  bool isLoss = plan.table().loss() == plan::Loss::Model;
  for (const plan::Tensor *output : plan.tensors(plan::Role::Output)) {
    if (isInternal(*output) || std::exchange(isLoss, false))
      continue;
    const Shape shape = shapeOf(*output);
    if (shape.empty() || elementCount(shape) == 0 || shape[0] % rows != 0)
      return Status::error("the output ", inQuotes(nameOf(*output)), " is ", describeShape(shape),
                           ", which has no part for each of the batch's ", rows, " examples");
    return output;
  }
  return Status::error(inQuotes(plan.name()), " has no output but its loss");
}

HostTensor ForwardPass::input(std::string_view name) const {
  const auto found = std::ranges::find(filled.inputs, name, &data::BatchInput::name);
  const std::span<std::byte> bytes = filled.batch[found - filled.inputs.begin()];
  return {found->type, found->shape, SharedBytes::copyOf(bytes.data(), bytes.size())};
}

Status ForwardPass::run(const Handler &onBatch) {
  HLX_ASSIGN(const plan::Tensor *output, findAnswers(session.plan()));
  const uint64_t rows = data::batchRows(filled.inputs);
  for (uint64_t first = 0; first < dataset.size(); first += rows) {
    for (uint64_t row = 0; row < rows; ++row)
      HLX_TRY(dataset.fill(dataset.inOrder(first + row), row, first + row >= dataset.size(), filled.batch));
    for (const data::BatchInput &each : filled.inputs)
      if (isInputUsed(session, each.name))
        HLX_TRY(session.set(plan::Role::Input, each.name, input(each.name)));
    HLX_TRY(session.run(step::kForwardEntry));
    HLX_ASSIGN(HostTensor answers, session.get(plan::Role::Output, nameOf(*output)));
    HLX_ASSIGN(answers, answers.convertedTo(isFloatType(answers.type) ? ElementType::F32 : answers.type));
    HLX_TRY(onBatch(answers, std::min(rows, dataset.size() - first)));
  }
  return {};
}

Result<RowSummary> summarizeLogits(std::span<const float> logits, const plan::Program &program) {
  if (!isSoundRow(logits))
    return Status::error("the logits are not finite", float16Advice(program));
  const auto highest = std::ranges::max_element(logits);
  double sum = 0;
  for (float logit : logits)
    sum += std::exp(logit - *highest);
  return RowSummary{highest - logits.begin(), *highest + std::log(sum)};
}

std::span<const float> floatsIn(const HostTensor &tensor) {
  return {reinterpret_cast<const float *>(tensor.data.bytes.data()), static_cast<size_t>(tensor.size())};
}

} // namespace hlx::train
