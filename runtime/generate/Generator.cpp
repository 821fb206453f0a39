#include "runtime/generate/Generator.h"

#include "runtime/executor/Overflow.h"
#include "runtime/plan/GenerateProtocol.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/support/Text.h"

#include <algorithm>
#include <array>
#include <cfloat>
#include <chrono>
#include <cmath>

namespace hlx {
namespace {

using namespace generate;
using plan::Role;
using Clock = std::chrono::steady_clock;

/// Enough queued tokens to hide the host's delay. Those behind an end token are wasted.
constexpr int64_t kTokensInFlight = 4;
/// Below this a logit divided by the temperature could overflow, and the draw is the likeliest token anyway.
constexpr double kGreedyTemperature = 1e-6;

int64_t stateSize(const PlanFile &plan, const char *name) {
  const plan::Tensor *tensor = plan.findTensor(Role::State, name);
  return tensor ? elementCount(shapeOf(*tensor)) : 0;
}

bool isGreedy(const GenerationRequest &request) { return request.temperature < kGreedyTemperature; }

int64_t candidateCount(const PlanFile &plan, const GenerationRequest &request) {
  int64_t vocabulary = stateSize(plan, kLogits);
  return isGreedy(request) ? 1 : request.topK > 0 ? std::min(request.topK, vocabulary) : vocabulary;
}

bool hasPenalties(const GenerationRequest &request) {
  return request.repetitionPenalty != 1 || request.presencePenalty != 0 || request.frequencyPenalty != 0;
}

/// A cache with a row for each position can go on from any of them, unlike a recurrent state.
bool canRewind(const PlanFile &plan) {
  constexpr std::string_view kSamplerState[] = {kContext, kCursor, kLogits, kCutoff, kDrawCounts};
  return std::ranges::all_of(plan.tensors(Role::State), [&](const plan::Tensor *state) {
    const Shape shape = shapeOf(*state);
    return std::ranges::count(kSamplerState, nameOf(*state)) > 0 ||
           (nameOf(*state).starts_with(kCachePrefix) && shape.size() > 1 && shape[1] == stateSize(plan, kContext));
  });
}

std::vector<std::string> logitsEntries(const PlanFile &plan) {
  if (plan.hasEntry(kDecodeEntry))
    return {kDecodeEntry};
  return {step::kForwardEntry, kPickEntry};
}

/// The entries that give one token.
std::vector<std::string> tokenEntries(const PlanFile &plan, const GenerationRequest &request) {
  std::vector<std::string> entries = logitsEntries(plan);
  if (hasPenalties(request))
    entries.emplace_back(kPenalizeEntry);
  int64_t candidates = candidateCount(plan, request);
  if (candidates > kFewCandidates && (candidates < stateSize(plan, kLogits) || request.topP < 1 || request.minP > 0))
    entries.emplace_back(kCutoffEntry);
  entries.emplace_back(candidates > kFewCandidates ? kSampleAllEntry : kSampleFewEntry);
  return entries;
}

Status checkCanGenerate(const PlanFile &plan) {
  if (!plan.table().causal())
    return Status::error(plan.name(), ": cannot generate, because the model is not a causal language model");
  if (stateSize(plan, kContext) == 0 || !plan.hasEntry(kSampleFewEntry))
    return Status::error(plan.name(), ": has no entries for generation; compile it without --no-generate");
  return {};
}

} // namespace

/// The work on one request.
class Generator::Continuation {
public:
  Continuation(Generator &generator, const GenerationRequest &request, const TokenHandler &onToken)
      : session(generator.session), recorded(generator.recorded), cached(generator.cached), plan(session.plan()),
        request(request), onToken(onToken), text(request.prompt), context(stateSize(plan, kContext)) {}

  Result<GenerationReport> run() {
    HLX_TRY(setSampling());
    if (hasPenalties(request))
      HLX_TRY(setPenalties());
    HLX_TRY(plan.hasEntry(kDecodeEntry) ? runOnCaches() : runOnWindows());
    return report;
  }

private:
  /// So many steps that are alike.
  Result<std::span<Step>> stepsFor(const StepOptions &options, size_t count) {
    std::vector<Step> &steps = recorded[options.entries];
    while (steps.size() < count) {
      HLX_ASSIGN(Step step, session.record(options));
      steps.push_back(std::move(step));
    }
    return std::span(steps);
  }

  /// The logits come back too, since a sampler makes a token even of NaN.
  Result<std::span<Step>> tokenSteps(std::vector<std::string> inputs, size_t count) {
    return stepsFor(
        {.inputs = std::move(inputs), .entries = tokenEntries(plan, request), .outputs = {kCursor, kLogits}}, count);
  }

  Status checkLogits(std::span<const float> logits) const {
    if (isSoundRow(logits))
      return {};
    const std::string advice = float16Advice(session.program());
    return Status::error(
        "the logits for token ", report.tokens.size() + 1, " are not finite",
        advice.empty()
            ? "; a weight is not finite, or a value has overflowed, as one above 65,504 does with --kv-cache f16"
            : advice);
  }

  Status setSampling() {
    std::array<float, SamplingSlotCount> settings{};
    settings[Temperature] = isGreedy(request) ? 1 : float(request.temperature);
    settings[TopK] = float(candidateCount(plan, request));
    settings[TopP] = float(request.topP);
    settings[MinP] = float(request.minP);
    HLX_TRY(session.set(Role::Input, kSampling, HostTensor::fromFloats({SamplingSlotCount}, settings)));
    if (tokenEntries(plan, request).back() != kSampleAllEntry)
      return {};
    return session.set(Role::State, kCutoff, HostTensor::fromFloats({}, std::array{-INFINITY}));
  }

  Status setPenalties() {
    std::array<float, PenaltySlotCount> penalties{};
    penalties[Repetition] = float(request.repetitionPenalty);
    penalties[Presence] = float(request.presencePenalty);
    penalties[Frequency] = float(request.frequencyPenalty);
    HLX_TRY(session.set(Role::Input, kPenalties, HostTensor::fromFloats({PenaltySlotCount}, penalties)));
    std::vector<float> byToken(stateSize(plan, kLogits));
    HLX_TRY(session.set(Role::State, kDrawCounts, HostTensor::fromFloats({1, std::ssize(byToken)}, byToken)));
    for (int32_t token : request.prompt)
      byToken[token] = 1;
    return session.set(Role::Input, kInPrompt, HostTensor::fromFloats({1, std::ssize(byToken)}, byToken));
  }

  Status setCursor(int64_t position) {
    std::array<int32_t, CursorSlotCount> cursor{};
    cursor[Seed] = step::foldSeed(request.seed);
    cursor[Drawn] = int32_t(report.tokens.size());
    cursor[Position] = int32_t(position);
    cursor[Token] = text.back();
    return session.set(Role::State, kCursor, HostTensor::fromInts({CursorSlotCount}, cursor));
  }

  bool hasStopped() const { return report.stop != StopCause::MaxTokens; }
  int64_t remaining() const { return hasStopped() ? 0 : request.maxTokens - std::ssize(report.tokens); }

  /// Waits for a step's token and hands it on.
  Status collect(Step &step) {
    HLX_TRY(step.wait());
    double seconds = std::chrono::duration<double>(Clock::now() - start).count();
    report.decodedTokens = std::ssize(report.tokens);
    if (report.tokens.empty())
      report.prefillSeconds = seconds;
    report.decodeSeconds = seconds - report.prefillSeconds;

    std::span<const int32_t> cursor = step.output<int32_t>(kCursor);
    if (cursor.size() != CursorSlotCount)
      return Status::error(plan.name(), ": has no valid ", kCursor);
    HLX_TRY(checkLogits(step.output<float>(kLogits)));
    int32_t token = cursor[Token];
    if (std::ranges::count(request.endTokens, token) > 0) {
      report.stop = StopCause::EndToken;
      return {};
    }
    text.push_back(token);
    report.tokens.push_back(token);
    HLX_ASSIGN(AfterToken next, onToken(token));
    if (next == AfterToken::Stop)
      report.stop = StopCause::Handler;
    return {};
  }

  Status runOnCaches() {
    HLX_ASSIGN(std::span<Step> prefillSteps, stepsFor({.inputs = {kPrompt}, .entries = {kPrefillEntry}}, 1));
    HLX_ASSIGN(std::span<Step> steps, tokenSteps({}, kTokensInFlight));

    if (request.reusesCache && canRewind(plan))
      report.cachedTokens = std::ranges::mismatch(std::span(text).first(text.size() - 1), cached).in2 - cached.begin();
    cached.clear();

    start = Clock::now();
    // A full cache starts again from its second half, because the cached keys depend on their positions.
    for (int64_t kept = std::ssize(text); remaining() > 0; kept = (context + 1) / 2) {
      report.outgrewContext = !report.tokens.empty();
      HLX_TRY(prefill(prefillSteps[0], std::span(text).last(kept), report.outgrewContext ? 0 : report.cachedTokens));
      HLX_TRY(decode(steps, std::min(remaining(), context - kept + 1)));
    }
    if (request.maxTokens > 0 && !report.outgrewContext)
      cached.assign(text.begin(), text.end() - 1);
    return {};
  }

  /// Caches the tokens from `first` on but the last, at which the cursor ends.
  Status prefill(Step &step, std::span<const int32_t> tokens, int64_t first) {
    std::span<int32_t> chunk = step.input<int32_t>(kPrompt);
    if (chunk.empty())
      return Status::error(plan.name(), ": has no valid ", kPrompt);
    HLX_TRY(setCursor(first));
    for (size_t done = first; done + 1 < tokens.size(); done += chunk.size()) {
      std::ranges::fill(chunk, 0);
      std::ranges::copy(tokens.subspan(done, std::min(chunk.size(), tokens.size() - done)), chunk.begin());
      HLX_TRY(step.submit());
      HLX_TRY(step.wait());
    }
    return setCursor(std::ssize(tokens) - 1);
  }

  Status decode(std::span<Step> steps, int64_t count) {
    for (int64_t submitted = 0, collected = 0; collected < count && !hasStopped(); ++collected) {
      for (; submitted < std::min(count, collected + kTokensInFlight); ++submitted)
        HLX_TRY(steps[submitted % kTokensInFlight].submit());
      HLX_TRY(collect(steps[collected % kTokensInFlight]));
    }
    for (Step &step : steps)
      HLX_TRY(step.wait());
    return {};
  }

  /// Fills the inputs that do not change, and gives the name of the one for the tokens. In a causal model the padding
  /// behind the text needs no mask.
  Result<std::string> prepareWindowInputs() {
    std::string tokenInput;
    for (const plan::Tensor *input : plan.tensors(Role::Input)) {
      std::string_view name = nameOf(*input);
      Shape shape = shapeOf(*input);
      if (isInternal(*input) || name == step::kLabels || name == "token_type_ids" || elementCount(shape) == 0)
        continue;
      bool isMask = name == "attention_mask", fitsWindow = !shape.empty() && shape.back() == context;
      if (fitsWindow && (isMask || name == "position_ids" || name == "cache_position")) {
        std::vector<int32_t> values(elementCount(shape));
        for (size_t index = 0; index < values.size(); ++index)
          values[index] = isMask ? 1 : int32_t(index % context);
        HLX_TRY(session.set(Role::Input, name, HostTensor::fromInts(shape, values)));
      } else if (fitsWindow && tokenInput.empty() && !isFloatType(input->type())) {
        tokenInput = name;
      } else {
        return Status::error("cannot generate: text gives no values for the model's input ", inQuotes(name));
      }
    }
    if (tokenInput.empty())
      return Status::error("cannot generate: the model has no input for token ids");
    return tokenInput;
  }

  Status runOnWindows() {
    HLX_ASSIGN(std::string input, prepareWindowInputs());
    HLX_ASSIGN(std::span<Step> steps, tokenSteps({input}, 1));
    Step &step = steps[0];
    std::span<int32_t> ids = step.input<int32_t>(input);
    if (std::ssize(ids) < context)
      return Status::error(plan.name(), ": has no valid ", inQuotes(input));
    start = Clock::now();
    while (remaining() > 0) {
      report.outgrewContext = std::ssize(text) > context;
      std::span<const int32_t> window = std::span(text).last(std::min(std::ssize(text), context));
      std::ranges::copy(window, ids.begin());
      HLX_TRY(setCursor(std::ssize(window) - 1));
      HLX_TRY(step.submit());
      HLX_TRY(collect(step));
    }
    return {};
  }

  Session &session;
  decltype(Generator::recorded) &recorded;
  std::vector<int32_t> &cached;
  const PlanFile &plan;
  const GenerationRequest &request;
  const TokenHandler &onToken;
  /// The prompt and all that followed.
  std::vector<int32_t> text;
  int64_t context;
  Clock::time_point start;
  GenerationReport report;
};

Status GenerationRequest::checkSampling() const {
  if (!(temperature >= 0 && temperature <= FLT_MAX))
    return Status::error("the temperature must be a number of 0 or more, not ", temperature);
  if (topK < 0)
    return Status::error("top-k must be 0 or more, not ", topK);
  if (!(topP >= FLT_MIN && topP <= 1))
    return Status::error("top-p must be above 0 and at most 1, not ", topP);
  if (!(minP >= 0 && minP <= 1))
    return Status::error("min-p must be from 0 to 1, not ", minP);
  if (!(repetitionPenalty >= 1 / kLargestPenalty && repetitionPenalty <= kLargestPenalty))
    return Status::error("the repetition penalty must be from ", 1 / kLargestPenalty, " to ", kLargestPenalty, ", not ",
                         repetitionPenalty);
  if (!(std::abs(presencePenalty) <= kLargestPenalty && std::abs(frequencyPenalty) <= kLargestPenalty))
    return Status::error("the presence and frequency penalties must be from ", -kLargestPenalty, " to ",
                         kLargestPenalty);
  return {};
}

int64_t Generator::contextLength(const PlanFile &plan) { return stateSize(plan, kContext); }

Result<std::vector<std::string>> Generator::allEntries(const PlanFile &plan) {
  HLX_TRY(checkCanGenerate(plan));
  std::vector<std::string> entries = logitsEntries(plan);
  for (const char *entry : {kPrefillEntry, kPenalizeEntry, kSampleFewEntry, kCutoffEntry, kSampleAllEntry})
    if (plan.hasEntry(entry))
      entries.emplace_back(entry);
  return entries;
}

Result<std::vector<std::string>> Generator::entriesFor(const PlanFile &plan, const GenerationRequest &request) {
  HLX_TRY(checkCanGenerate(plan));
  HLX_TRY(request.checkSampling());
  if ((hasPenalties(request) || request.minP > 0) && !plan.hasEntry(kPenalizeEntry))
    return Status::error(plan.name(), ": is from an older hlxc, without min-p and penalties; compile it again");
  std::vector<std::string> entries = tokenEntries(plan, request);
  if (plan.hasEntry(kDecodeEntry))
    entries.emplace_back(kPrefillEntry);
  return entries;
}

Status Generator::checkPrompt(const PlanFile &plan, std::span<const int32_t> prompt) {
  int64_t context = stateSize(plan, kContext), vocabulary = stateSize(plan, kLogits);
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

Result<GenerationReport> Generator::generate(const GenerationRequest &request, const TokenHandler &onToken) {
  HLX_TRY(entriesFor(session.plan(), request).status());
  HLX_TRY(checkPrompt(session.plan(), request.prompt));
  return Continuation(*this, request, onToken).run();
}

} // namespace hlx
