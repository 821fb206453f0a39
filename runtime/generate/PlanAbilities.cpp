#include "runtime/generate/PlanAbilities.h"

#include "runtime/plan/GenerateProtocol.h"
#include "runtime/plan/StepProtocol.h"

#include <algorithm>
#include <array>

namespace hlx::generate {
namespace {

using plan::Role;

/// Below this a logit divided by the temperature could overflow, and the draw is the likeliest token anyway.
constexpr double kGreedyTemperature = 1e-6;

int64_t stateSize(const PlanFile &plan, const char *name) {
  const plan::Tensor *tensor = plan.findTensor(Role::State, name);
  return tensor ? elementCount(shapeOf(*tensor)) : 0;
}

std::vector<std::string> logitsEntries(const PlanFile &plan) {
  if (plan.hasEntry(kDecodeEntry))
    return {kDecodeEntry};
  return {step::kForwardEntry, kPickEntry};
}

Status checkCanGenerate(const PlanFile &plan) {
  if (!plan.table().causal())
    return Status::error(plan.name(), ": cannot generate, because the model is not a causal language model");
  if (contextLength(plan) == 0 || vocabularySize(plan) == 0 || !plan.hasEntry(kSampleFewEntry))
    return Status::error(plan.name(), ": has no entries for generation; compile it without --no-generate");
  return {};
}

} // namespace

int64_t contextLength(const PlanFile &plan) { return stateSize(plan, kContext); }
int64_t slotCount(const PlanFile &plan) { return stateSize(plan, kCursor) / CursorFieldCount; }
int64_t vocabularySize(const PlanFile &plan) {
  return slotCount(plan) > 0 ? stateSize(plan, kLogits) / slotCount(plan) : 0;
}

bool canRewind(const PlanFile &plan) {
  constexpr std::string_view kSamplerState[] = {kContext, kCursor, kLogits, kCutoff, kDrawCounts};
  return std::ranges::all_of(plan.tensors(Role::State), [&](const plan::Tensor *state) {
    const Shape shape = shapeOf(*state);
    return std::ranges::count(kSamplerState, nameOf(*state)) > 0 ||
           (nameOf(*state).starts_with(kCachePrefix) && shape.size() > 1 && shape[1] == stateSize(plan, kContext));
  });
}

bool isGreedy(const GenerationRequest &request) { return request.temperature < kGreedyTemperature; }

int64_t candidateCount(const PlanFile &plan, const GenerationRequest &request) {
  int64_t vocabulary = vocabularySize(plan);
  return isGreedy(request) ? 1 : request.topK > 0 ? std::min(request.topK, vocabulary) : vocabulary;
}

std::vector<std::string> tokenEntries(const PlanFile &plan, std::span<const GenerationRequest *const> requests) {
  bool penalizes = false, cutsOff = false, samplesFew = false, samplesAll = false;
  for (const GenerationRequest *request : requests) {
    const int64_t candidates = candidateCount(plan, *request);
    const bool isLimited = candidates < vocabularySize(plan) || request->topP < 1 || request->minP > 0;
    penalizes |= request->hasPenalties();
    cutsOff |= candidates > kFewCandidates && isLimited;
    (candidates > kFewCandidates ? samplesAll : samplesFew) = true;
  }
  std::vector<std::string> entries = logitsEntries(plan);
  for (auto [isNeeded, entry] : {std::pair(penalizes, kPenalizeEntry), std::pair(cutsOff, kCutoffEntry),
                                 std::pair(samplesFew, kSampleFewEntry), std::pair(samplesAll, kSampleAllEntry)})
    if (isNeeded)
      entries.emplace_back(entry);
  return entries;
}

Result<std::vector<std::string>> allEntries(const PlanFile &plan) {
  HLX_TRY(checkCanGenerate(plan));
  std::vector<std::string> entries = logitsEntries(plan);
  for (const char *entry :
       {kPrefillEntry, kLongPrefillEntry, kPenalizeEntry, kSampleFewEntry, kCutoffEntry, kSampleAllEntry})
    if (plan.hasEntry(entry))
      entries.emplace_back(entry);
  return entries;
}

Result<std::vector<std::string>> entriesFor(const PlanFile &plan, const GenerationRequest &request) {
  HLX_TRY(checkCanGenerate(plan));
  HLX_TRY(request.checkSampling());
  if ((request.hasPenalties() || request.minP > 0) && !plan.hasEntry(kPenalizeEntry))
    return Status::error(plan.name(), ": is from an older hlxc, without min-p and penalties; compile it again");
  std::vector<std::string> entries = tokenEntries(plan, std::array{&request});
  for (const char *entry : {kPrefillEntry, kLongPrefillEntry})
    if (plan.hasEntry(entry))
      entries.emplace_back(entry);
  return entries;
}

Status checkPrompt(const PlanFile &plan, std::span<const int32_t> prompt) {
  int64_t context = contextLength(plan), vocabulary = vocabularySize(plan);
  bool hasCaches = plan.hasEntry(kDecodeEntry);
  if (prompt.empty())
    return Status::error("the prompt has no tokens");
  if (std::ssize(prompt) > context)
    return Status::error("the prompt has ", prompt.size(), " tokens, but the plan's context holds ", context,
                         "; shorten it, or compile with a larger ",
                         hasCaches ? "--dim context=N" : "sequence dimension");
  for (int32_t token : prompt)
    if (token < 0 || token >= vocabulary)
      return Status::error("the prompt has the token ", token, ", but the model's vocabulary ends at ", vocabulary - 1);
  return {};
}

} // namespace hlx::generate
