#include "runtime/generate/Decoder.h"

#include "runtime/executor/Overflow.h"
#include "runtime/generate/PlanAbilities.h"
#include "runtime/plan/GenerateProtocol.h"
#include "runtime/plan/PreferenceProtocol.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/support/Text.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace hlx::generate {
namespace {

using plan::Role;

/// Enough queued tokens to hide the host's delay. Those behind an end token are wasted.
constexpr size_t kTokensInFlight = 4;

/// For a model without caches. In a causal model the padding behind the text needs no mask.
Status setWindowInputs(Session &session, std::span<const int32_t> window) {
  const int64_t context = contextLength(session.plan());
  bool hasTokenInput = false;
  for (const plan::Tensor *input : session.plan().tensors(Role::Input)) {
    const std::string_view name = nameOf(*input);
    const Shape shape = shapeOf(*input);
    if (isInternal(*input) || name == step::kLabels || name == "token_type_ids" || elementCount(shape) == 0 ||
        name.starts_with(step::kRejectedPrefix))
      continue;
    const bool isMask = name == "attention_mask", fitsWindow = !shape.empty() && shape.back() == context;
    std::vector<int32_t> values(elementCount(shape), isMask);
    if (fitsWindow && (name == "position_ids" || name == "cache_position"))
      std::iota(values.begin(), values.begin() + context, 0);
    else if (fitsWindow && !isMask && !isFloatType(input->type()) && !std::exchange(hasTokenInput, true))
      std::ranges::copy(window, values.begin());
    else if (!fitsWindow || !isMask)
      return Status::error("cannot generate: text gives no values for the model's input ", inQuotes(name));
    HLX_TRY(session.set(Role::Input, name, HostTensor::fromInts(shape, values)));
  }
  return hasTokenInput ? Status() : Status::error("cannot generate: the model has no input for token ids");
}

} // namespace

template <typename T>
Status Decoder::set(Role role, const char *name, const std::vector<T> &values) {
  const plan::Tensor *tensor = session.plan().findTensor(role, name);
  if (!tensor || elementCount(shapeOf(*tensor)) != std::ssize(values))
    return Status::error(session.plan().name(), ": has no valid ", name);
  if constexpr (std::is_same_v<T, float>)
    return session.set(role, name, HostTensor::fromFloats(shapeOf(*tensor), values));
  else
    return session.set(role, name, HostTensor::fromInts(shapeOf(*tensor), values));
}

Result<std::span<Step>> Decoder::stepsFor(const StepOptions &options, size_t count) {
  std::vector<Step> &steps = recorded[{options.entries, options.outputs}];
  while (steps.size() < count) {
    HLX_ASSIGN(Step step, session.record(options));
    steps.push_back(std::move(step));
  }
  return std::span(steps);
}

Status Decoder::setCursors(std::span<const SlotState> texts, std::optional<size_t> position) {
  std::vector<int32_t> cursors(slotCount(session.plan()) * CursorFieldCount);
  for (size_t start = 0; start < cursors.size(); start += CursorFieldCount)
    cursors[start + Position] = kIdle;
  for (const SlotState &text : texts) {
    int32_t *cursor = &cursors[text.slot * CursorFieldCount];
    cursor[Seed] = step::foldSeed(text.request->seed);
    cursor[Drawn] = static_cast<int32_t>(text.drawn.size());
    cursor[Position] = static_cast<int32_t>(position.value_or(text.window.size() - 1));
    cursor[Token] = text.window.back();
  }
  return set(Role::State, kCursor, cursors);
}

Status Decoder::setSampling(std::span<const SlotState> texts) {
  std::vector<float> settings(slotCount(session.plan()) * SamplingFieldCount, 1);
  for (const SlotState &text : texts) {
    const GenerationRequest &request = *text.request;
    float *own = &settings[text.slot * SamplingFieldCount];
    own[Temperature] = isGreedy(request) ? 1 : static_cast<float>(request.temperature);
    own[TopK] = static_cast<float>(candidateCount(session.plan(), request));
    own[TopP] = static_cast<float>(request.topP);
    own[MinP] = static_cast<float>(request.minP);
  }
  return set(Role::Input, kSampling, settings);
}

Status Decoder::setPenalties(std::span<const SlotState> texts) {
  const size_t slots = slotCount(session.plan()), vocabulary = vocabularySize(session.plan());
  std::vector<float> penalties(slots * PenaltyFieldCount, 1), inPrompt(slots * vocabulary), counts(inPrompt.size());
  for (const SlotState &text : texts) {
    float *own = &penalties[text.slot * PenaltyFieldCount];
    own[Repetition] = static_cast<float>(text.request->repetitionPenalty);
    own[Presence] = static_cast<float>(text.request->presencePenalty);
    own[Frequency] = static_cast<float>(text.request->frequencyPenalty);
    for (int32_t token : text.request->prompt)
      inPrompt[text.slot * vocabulary + token] = 1;
    // `penalize` counts the last token itself.
    for (size_t index = 0; index + 1 < text.drawn.size(); ++index)
      ++counts[text.slot * vocabulary + text.drawn[index]];
  }
  HLX_TRY(set(Role::Input, kPenalties, penalties));
  HLX_TRY(set(Role::Input, kInPrompt, inPrompt));
  return set(Role::State, kDrawCounts, counts);
}

Result<size_t> Decoder::prefillChunk(const SlotState &text, size_t first, const char *entry, const char *input) {
  HLX_ASSIGN(const std::span<Step> steps, stepsFor({.inputs = {input}, .entries = {entry}}, 1));
  const std::span<int32_t> chunk = steps[0].input<int32_t>(input);
  const size_t context = contextLength(session.plan());
  if (chunk.empty() || chunk.size() > context)
    return Status::error(session.plan().name(), ": has no valid ", input);
  // Padding past the context would land in the next slot, so the last chunk may repeat some tokens.
  const size_t start = std::min(first, context - chunk.size());
  HLX_TRY(setCursors({&text, 1}, start));
  std::ranges::fill(chunk, 0);
  std::ranges::copy(text.window.subspan(start, std::min(chunk.size(), text.window.size() - start)), chunk.begin());
  HLX_TRY(steps[0].submit());
  HLX_TRY(steps[0].wait());
  return start + chunk.size();
}

Status Decoder::prefill(const SlotState &text, size_t first) {
  if (!session.plan().hasEntry(kDecodeEntry))
    return {};
  const plan::Tensor *longPrompt = session.plan().findTensor(Role::Input, kLongPrompt);
  const size_t longChunk = longPrompt && session.holds(*longPrompt) ? elementCount(shapeOf(*longPrompt)) : SIZE_MAX;
  for (size_t done = first; done + 1 < text.window.size();) {
    // A GPU that short chunks leave idle gains from a long one even if that is partly padding.
    const bool isLong = text.window.size() - done > longChunk / 2;
    HLX_ASSIGN(done, isLong ? prefillChunk(text, done, kLongPrefillEntry, kLongPrompt)
                            : prefillChunk(text, done, kPrefillEntry, kPrompt));
  }
  return {};
}

Status Decoder::load(std::span<const SlotState> texts) {
  const PlanFile &plan = session.plan();
  std::vector<const GenerationRequest *> requests;
  for (const SlotState &text : texts)
    requests.push_back(text.request);
  StepOptions options{.entries = tokenEntries(plan, requests), .outputs = {kCursor}};
  // The samplers of a plan without `penalize` make a token even of NaN, so the host has to look.
  if (!plan.hasEntry(kPenalizeEntry) ||
      std::ranges::any_of(requests, [](const GenerationRequest *request) { return bool(request->onLogits); }))
    options.outputs.emplace_back(kLogits);
  HLX_ASSIGN(tokenSteps, stepsFor(options, depth()));

  if (!plan.hasEntry(kDecodeEntry))
    HLX_TRY(setWindowInputs(session, texts.front().window));
  if (std::ranges::count(options.entries, kPenalizeEntry))
    HLX_TRY(setPenalties(texts));
  if (std::ranges::count(options.entries, kSampleAllEntry))
    HLX_TRY(set(Role::State, kCutoff, std::vector<float>(slotCount(plan), -INFINITY)));
  HLX_TRY(setSampling(texts));
  return setCursors(texts);
}

size_t Decoder::depth() const { return session.plan().hasEntry(kDecodeEntry) ? kTokensInFlight : 1; }

Status Decoder::submit() {
  Step &step = tokenSteps[submitted++ % tokenSteps.size()];
  HLX_TRY(step.submit());
  inFlight.push_back(&step);
  return {};
}

Result<std::vector<Draw>> Decoder::collect() {
  Step &step = *inFlight.front();
  inFlight.pop_front();
  HLX_TRY(step.wait());
  const size_t slots = slotCount(session.plan()), vocabulary = vocabularySize(session.plan());
  const std::span<const int32_t> cursors = step.output<int32_t>(kCursor);
  const std::span<const float> logits = step.output<float>(kLogits);
  if (cursors.size() != slots * CursorFieldCount)
    return Status::error(session.plan().name(), ": has no valid ", kCursor);
  std::vector<Draw> draws;
  for (size_t slot = 0; slot < slots; ++slot) {
    Draw &draw = draws.emplace_back(cursors[slot * CursorFieldCount + Token]);
    if (!logits.empty())
      draw.logits = logits.subspan(slot * vocabulary, vocabulary);
    if (std::cmp_greater_equal(draw.token, vocabulary) ||
        (!session.plan().hasEntry(kPenalizeEntry) && !isSoundRow(draw.logits)))
      draw.token = kNoToken;
  }
  return draws;
}

} // namespace hlx::generate
