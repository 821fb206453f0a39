#include "runtime/generate/Generator.h"

#include "runtime/plan/GenerateProtocol.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/support/Text.h"

#include <algorithm>
#include <array>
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

/// The entries that give one token.
std::vector<std::string> tokenEntries(const PlanFile &plan, const GenerationRequest &request) {
  std::vector<std::string> entries = {kDecodeEntry};
  if (!plan.hasEntry(kDecodeEntry))
    entries = {step::kForwardEntry, kPickEntry};
  int64_t candidates = candidateCount(plan, request);
  if (candidates > kFewCandidates && (candidates < stateSize(plan, kLogits) || request.topP < 1))
    entries.emplace_back(kCutoffEntry);
  entries.emplace_back(candidates > kFewCandidates ? kSampleAllEntry : kSampleFewEntry);
  return entries;
}

class Generator {
public:
  Generator(Session &session, const GenerationRequest &request, const std::function<Status(int32_t)> &onToken)
      : session(session), plan(session.plan()), request(request), onToken(onToken), text(request.prompt),
        context(stateSize(plan, kContext)) {}

  Result<GenerationReport> run() {
    HLX_TRY(setSampling());
    HLX_TRY(plan.hasEntry(kDecodeEntry) ? runOnCaches() : runOnWindows());
    return report;
  }

private:
  Status setSampling() {
    std::array<float, SamplingSlotCount> settings{};
    settings[Temperature] = isGreedy(request) ? 1 : float(request.temperature);
    settings[TopK] = float(candidateCount(plan, request));
    settings[TopP] = float(request.topP);
    HLX_TRY(session.set(Role::Input, kSampling, HostTensor::fromFloats({SamplingSlotCount}, settings)));
    if (tokenEntries(plan, request).back() != kSampleAllEntry)
      return {};
    return session.set(Role::State, kCutoff, HostTensor::fromFloats({}, std::array{-INFINITY}));
  }

  Status setCursor(int64_t position) {
    std::array<int32_t, CursorSlotCount> cursor{};
    cursor[Seed] = step::foldSeed(request.seed);
    cursor[Drawn] = int32_t(report.tokens.size());
    cursor[Position] = int32_t(position);
    cursor[Token] = text.back();
    return session.set(Role::State, kCursor, HostTensor::fromInts({CursorSlotCount}, cursor));
  }

  int64_t remaining() const { return report.reachedEndToken ? 0 : request.maxTokens - std::ssize(report.tokens); }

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
    int32_t token = cursor[Token];
    report.reachedEndToken = std::ranges::count(request.endTokens, token) > 0;
    if (report.reachedEndToken)
      return {};
    text.push_back(token);
    report.tokens.push_back(token);
    return onToken(token);
  }

  Status runOnCaches() {
    HLX_ASSIGN(Step prefillStep, session.record({.inputs = {kPrompt}, .entries = {kPrefillEntry}}));
    std::vector<Step> steps;
    while (std::ssize(steps) < kTokensInFlight) {
      HLX_ASSIGN(Step step, session.record({.entries = tokenEntries(plan, request), .outputs = {kCursor}}));
      steps.push_back(std::move(step));
    }

    start = Clock::now();
    // A full cache starts again from its second half, because the cached keys depend on their positions.
    for (int64_t kept = std::ssize(text); remaining() > 0; kept = (context + 1) / 2) {
      report.outgrewContext = !report.tokens.empty();
      HLX_TRY(prefill(prefillStep, std::span(text).last(kept)));
      HLX_TRY(decode(steps, std::min(remaining(), context - kept + 1)));
    }
    return {};
  }

  /// Caches all of the tokens but the last, at which the cursor ends.
  Status prefill(Step &step, std::span<const int32_t> tokens) {
    std::span<int32_t> chunk = step.input<int32_t>(kPrompt);
    if (chunk.empty())
      return Status::error(plan.name(), ": has no valid ", kPrompt);
    HLX_TRY(setCursor(0));
    for (size_t done = 0; done + 1 < tokens.size(); done += chunk.size()) {
      std::ranges::fill(chunk, 0);
      std::ranges::copy(tokens.subspan(done, std::min(chunk.size(), tokens.size() - done)), chunk.begin());
      HLX_TRY(step.submit());
      HLX_TRY(step.wait());
    }
    return setCursor(std::ssize(tokens) - 1);
  }

  Status decode(std::vector<Step> &steps, int64_t count) {
    for (int64_t submitted = 0, collected = 0; collected < count && !report.reachedEndToken; ++collected) {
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
    HLX_ASSIGN(Step step,
               session.record({.inputs = {input}, .entries = tokenEntries(plan, request), .outputs = {kCursor}}));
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
  const PlanFile &plan;
  const GenerationRequest &request;
  const std::function<Status(int32_t)> &onToken;
  /// The prompt and all that followed.
  std::vector<int32_t> text;
  int64_t context;
  Clock::time_point start;
  GenerationReport report;
};

} // namespace

Result<std::vector<std::string>> generationEntries(const PlanFile &plan, const GenerationRequest &request) {
  int64_t context = stateSize(plan, kContext), vocabulary = stateSize(plan, kLogits);
  if (!plan.table().causal())
    return Status::error(plan.name(), ": cannot generate, because the model is not a causal language model");
  if (context == 0 || !plan.hasEntry(kSampleFewEntry))
    return Status::error(plan.name(), ": has no entries for generation; compile it without --no-generate");

  bool hasCaches = plan.hasEntry(kDecodeEntry);
  if (request.prompt.empty())
    return Status::error("the prompt has no tokens");
  if (std::ssize(request.prompt) > context)
    return Status::error("the prompt has ", request.prompt.size(), " tokens, but the plan's context holds ", context,
                         "; shorten it, or compile with a larger ",
                         hasCaches ? "--dim context=N" : "sequence dimension");
  for (int32_t token : request.prompt)
    if (token < 0 || token >= vocabulary)
      return Status::error("the prompt has the token ", token, ", but the model's vocabulary ends at ", vocabulary - 1);

  std::vector<std::string> entries = tokenEntries(plan, request);
  if (hasCaches)
    entries.emplace_back(kPrefillEntry);
  return entries;
}

Result<GenerationReport> generateTokens(Session &session, const GenerationRequest &request,
                                        const std::function<Status(int32_t)> &onToken) {
  HLX_TRY(generationEntries(session.plan(), request).status());
  return Generator(session, request, onToken).run();
}

} // namespace hlx
