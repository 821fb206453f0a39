#include "runtime/train/LabelShift.h"

#include "runtime/data/TokenDataset.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/train/BatchStep.h"

#include <algorithm>
#include <bit>

namespace hlx::train {

Result<bool> modelShiftsLabels(Trainer &trainer, const char *lossEntry, const data::Notify &notify) {
  Session &session = trainer.session;
  const std::vector<data::BatchInput> inputs = batchInputsOf(session.plan());
  HLX_ASSIGN(data::TokenLayout layout, data::TokenLayout::of(inputs));
  auto labelInput = std::ranges::find(layout.inputs, data::TokenLayout::Labels, &data::TokenLayout::Input::role);
  if (labelInput == layout.inputs.end())
    return true; // It takes its labels from the tokens.

  HLX_ASSIGN(BatchStep probe, BatchStep::record(session, {.entries = {lossEntry}}));
  trainer.complete(probe, {});
  const auto zeros = std::make_shared<data::Corpus>();
  zeros->tokens.append(SharedBytes::adopt(std::vector<uint8_t>(layout.sequence + 1)), ElementType::U8, "");
  const auto dataset = data::makeWindowDataset(zeros, 0, zeros->tokens.size(), layout);
  auto *labels = reinterpret_cast<int32_t *>(probe.batch[labelInput - layout.inputs.begin()].data());

  auto lossBits = [&](int64_t position, int32_t label) -> Result<uint32_t> {
    for (int64_t row = 0; row < data::batchRows(inputs); ++row) {
      HLX_TRY(dataset->fill(0, row, false, probe.batch));
      labels[row * layout.sequence + position] = label;
    }
    HLX_TRY(probe.step.submit());
    HLX_TRY(probe.step.wait());
    return std::bit_cast<uint32_t>(static_cast<float>(probe.scores().loss));
  };
  HLX_ASSIGN(uint32_t unchanged, lossBits(0, 0));
  HLX_ASSIGN(uint32_t firstChanged, lossBits(0, 1));
  HLX_ASSIGN(uint32_t lastChanged, lossBits(layout.sequence - 1, 1));
  if (firstChanged != unchanged)
    return false;
  if (lastChanged != unchanged) {
    notify("the model shifts its labels itself, so it gets them unshifted");
    return true;
  }
  // A head of zeros gives every label the same loss. What is left to go by is the name that `transformers` uses.
  const bool shifts = inputs[labelInput - layout.inputs.begin()].name == step::kLabels;
  notify(joined("warning: the labels do not change the model's first loss, so it is only assumed that it ",
                shifts ? "shifts them itself" : "takes them shifted"));
  return shifts;
}

} // namespace hlx::train
