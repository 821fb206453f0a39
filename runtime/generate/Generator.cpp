#include "runtime/generate/Generator.h"

#include "runtime/executor/Overflow.h"
#include "runtime/plan/GenerateProtocol.h"

#include <algorithm>

namespace hlx {
namespace {

/// The last token of a text is always computed, since that gives the next one's logits.
size_t countCached(std::span<const int32_t> text, std::span<const int32_t> cached) {
  return std::ranges::mismatch(text.first(text.size() - 1), cached).in2 - cached.begin();
}

Status unsoundLogits(const Session &session, size_t tokenNumber) {
  const std::string advice = float16Advice(session.program());
  return Status::error(
      "the logits for token ", tokenNumber, " are not finite",
      advice.empty()
          ? "; a weight is not finite, or a value has overflowed, as one above 65,504 does with --kv-cache f16"
          : advice);
}

} // namespace

Generator::Generator(Session session)
    : decoder(std::move(session)), slots(generate::slotCount(decoder.session.plan())) {}

bool Generator::hasFreeSlot() const {
  return std::ranges::any_of(slots, [](const Slot &slot) { return !slot.work; });
}

bool Generator::isIdle() const {
  return std::ranges::none_of(slots, [](const Slot &slot) { return slot.work.has_value(); });
}

Result<GenerationReport> Generator::generate(const GenerationRequest &request, const TokenHandler &onToken) {
  std::optional<Result<GenerationReport>> outcome;
  HLX_TRY(start(request, onToken, [&](Result<GenerationReport> report) { outcome = std::move(report); }));
  while (!outcome)
    HLX_TRY(advance());
  return *outcome;
}

/// The free slot that has the most of the prompt. One that would lose more than it saves counts as having none, so that
/// a shared first word does not wipe out another conversation.
Generator::Slot &Generator::chooseSlot(const GenerationRequest &request) {
  return *std::ranges::min_element(slots, {}, [&](const Slot &slot) {
    const size_t common = countCached(request.prompt, slot.cached);
    const int64_t saved = 2 * common >= std::min(slot.cached.size(), request.prompt.size()) ? common : 0;
    return std::tuple(slot.work.has_value(), -saved, slot.lastUse);
  });
}

Status Generator::start(GenerationRequest request, TokenHandler onToken, DoneHandler onDone) {
  HLX_TRY(generate::entriesFor(decoder.session.plan(), request).status());
  HLX_TRY(generate::checkPrompt(decoder.session.plan(), request.prompt));
  if (!hasFreeSlot())
    return Status::error("all ", slots.size(), " slots are busy");
  Slot &slot = chooseSlot(request);
  std::vector<int32_t> text = request.prompt;
  if (request.scoresPrompt)
    text.resize(1);
  slot.work = {std::move(request), std::move(onToken), std::move(onDone), std::move(text)};
  needsReload = true;
  return {};
}

Status Generator::advance() {
  Status status = step();
  // The session may be used for something else next.
  while (decoder.stepsInFlight() > 0 && (isIdle() || !status.ok()))
    if (Status waited = decoder.collect().status(); status.ok())
      status = waited;
  for (Slot &slot : slots)
    if (slot.work && !status.ok())
      finish(slot, status);
  return status;
}

Status Generator::step() {
  if (needsReload) {
    while (decoder.stepsInFlight() > 0)
      HLX_TRY(collect());
    HLX_TRY(reload());
  }
  if (isIdle())
    return {};
  while (decoder.stepsInFlight() < stepsToQueue())
    HLX_TRY(decoder.submit());
  return collect();
}

Status Generator::reload() {
  const PlanFile &plan = decoder.session.plan();
  std::vector<generate::SlotState> texts;
  for (Slot &slot : slots) {
    if (slot.work && slot.work->remaining() <= 0)
      finish(slot, {});
    if (!slot.work)
      continue;
    Continuation &work = *slot.work;
    texts.push_back({static_cast<size_t>(&slot - slots.data()), &work.request,
                     std::span(work.text).subspan(work.windowStart), work.report.tokens});
    if (std::exchange(work.isLoaded, true))
      continue;
    const bool reuses = work.request.reusesCache && plan.hasEntry(generate::kDecodeEntry) && generate::canRewind(plan);
    if (reuses && work.windowStart == 0)
      work.report.cachedTokens = static_cast<int64_t>(countCached(work.text, slot.cached));
    slot.cached.clear();
    HLX_TRY(decoder.prefill(texts.back(), work.windowStart == 0 ? work.report.cachedTokens : 0));
  }
  needsReload = false;
  return texts.empty() ? Status() : decoder.load(texts);
}

/// No text may pass the end of its context, and none needs more steps than the longest.
size_t Generator::stepsToQueue() const {
  int64_t wanted = 0, allowed = static_cast<int64_t>(decoder.depth());
  for (const Slot &slot : slots) {
    if (!slot.work)
      continue;
    const int64_t room = generate::contextLength(decoder.session.plan()) - slot.work->windowSize() + 1;
    wanted = std::max(wanted, slot.work->remaining());
    allowed = std::min(allowed, slot.work->isScoringPrompt() ? 1 : room);
  }
  return std::min(wanted, allowed);
}

Status Generator::collect() {
  HLX_ASSIGN(const std::vector<generate::Draw> draws, decoder.collect());
  for (size_t index = 0; index < slots.size(); ++index) {
    Slot &slot = slots[index];
    if (!slot.work || !slot.work->isLoaded)
      continue;
    const Status status = take(*slot.work, draws[index]);
    if (!status.ok() || slot.work->report.stop != StopCause::MaxTokens || slot.work->remaining() == 0)
      finish(slot, status);
    else
      keepInContext(slot);
  }
  return {};
}

Status Generator::take(Continuation &work, const generate::Draw &draw) {
  GenerationReport &report = work.report;
  const GenerationRequest &request = work.request;
  if (draw.token == generate::kNoToken)
    return unsoundLogits(decoder.session, report.tokens.size() + 1);
  if (work.isScoringPrompt()) {
    needsReload = true;
    return request.onLogits(work.text.emplace_back(request.prompt[work.text.size()]), draw.logits);
  }

  const double seconds = std::chrono::duration<double>(Clock::now() - work.start).count();
  report.decodedTokens = std::ssize(report.tokens);
  if (report.tokens.empty())
    report.prefillSeconds = seconds;
  report.decodeSeconds = seconds - report.prefillSeconds;
  if (std::ranges::count(request.endTokens, draw.token) > 0) {
    report.stop = StopCause::EndToken;
    return {};
  }
  work.text.push_back(draw.token);
  report.tokens.push_back(draw.token);
  if (request.onLogits)
    HLX_TRY(request.onLogits(draw.token, draw.logits));
  HLX_ASSIGN(const AfterToken next, work.onToken(draw.token));
  if (next == AfterToken::Stop)
    report.stop = StopCause::Handler;
  return {};
}

/// A full cache starts again from its second half, because the cached keys depend on their positions. A model without
/// caches gets its whole window anew for each token.
void Generator::keepInContext(Slot &slot) {
  Continuation &work = *slot.work;
  const int64_t context = generate::contextLength(decoder.session.plan());
  const bool hasCaches = decoder.session.plan().hasEntry(generate::kDecodeEntry), isFull = work.windowSize() > context;
  if (isFull) {
    work.windowStart = work.text.size() - (hasCaches ? (context + 1) / 2 : context);
    work.report.outgrewContext = true;
    work.isLoaded = false;
  }
  needsReload |= isFull || !hasCaches;
}

void Generator::finish(Slot &slot, const Status &status) {
  Continuation work = *std::exchange(slot.work, std::nullopt);
  if (status.ok() && work.isLoaded && work.windowStart == 0)
    slot.cached.assign(work.text.begin(), work.text.end() - 1);
  slot.lastUse = Clock::now();
  needsReload = true;
  work.onDone(status.ok() ? Result(std::move(work.report)) : Result<GenerationReport>(status));
}

} // namespace hlx
