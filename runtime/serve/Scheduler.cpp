#include "runtime/serve/Scheduler.h"

#include "runtime/serve/ApiError.h"

#include <algorithm>
#include <cmath>
#include <ranges>

namespace hlx::serve {
namespace {

ScoredToken scoreToken(int32_t token, std::span<const float> logits, size_t alternativeCount) {
  const float highest = std::ranges::max(logits);
  double sum = 0;
  for (float logit : logits)
    sum += std::exp(logit - highest);
  auto chanceOf = [&](int32_t id) { return TokenChance{id, logits[id] - highest - std::log(sum)}; };

  std::vector<int32_t> likeliest(std::min(alternativeCount, logits.size()));
  std::ranges::partial_sort_copy(
      std::views::iota(0, static_cast<int32_t>(logits.size())), likeliest,
      [&](int32_t a, int32_t b) { return std::pair(-logits[a], a) < std::pair(-logits[b], b); });
  ScoredToken scored{chanceOf(token)};
  std::ranges::transform(likeliest, std::back_inserter(scored.alternatives), chanceOf);
  return scored;
}

} // namespace

void Mailbox::post(Progress progress) {
  const std::lock_guard lock(mutex);
  news.push_back(std::move(progress));
  hasNews.notify_one();
}

std::vector<Progress> Mailbox::collect(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex);
  hasNews.wait_for(lock, patience, [&] { return !news.empty(); });
  return std::exchange(news, {});
}

Scheduler::Scheduler(const Session &session, const Tokenizer &tokenizer, size_t queueLimit)
    : generator(session), tokenizer(tokenizer), slots(generate::slotCount(session.plan())), queueLimit(queueLimit),
      thread([this] { run(); }) {}

Scheduler::~Scheduler() {
  {
    const std::lock_guard lock(mutex);
    isClosing = true;
  }
  hasWork.notify_one();
  thread.join();
}

std::shared_ptr<Mailbox> Scheduler::submit(const CompletionRequest &request) {
  const std::lock_guard lock(mutex);
  std::erase_if(queue, [](const Job &job) { return job.mailbox->isAbandoned.load(); });
  if (busySlots + queue.size() >= slots + queueLimit)
    throw ApiError(ApiError::TooManyRequests, joined("all slots are busy, and ", queueLimit, " requests are waiting"),
                   "", "queue_full");
  auto mailbox = std::make_shared<Mailbox>();
  for (size_t choice = 0; choice < request.choices.size(); ++choice)
    queue.push_back({request.choices[choice], request.alternatives, choice, mailbox});
  hasWork.notify_one();
  return {mailbox.get(), [mailbox](Mailbox *) { mailbox->isAbandoned = true; }};
}

Scheduler::Load Scheduler::load() {
  const std::lock_guard lock(mutex);
  return {slots, busySlots, queue.size(), deviceStatus};
}

void Scheduler::run() {
  while (fillSlots())
    if (Status status = generator.advance(); !status.ok()) {
      const std::lock_guard lock(mutex);
      deviceStatus = status;
    }
}

bool Scheduler::fillSlots() {
  std::unique_lock lock(mutex);
  hasWork.wait(lock, [&] { return isClosing || !queue.empty() || !generator.isIdle(); });
  for (; !queue.empty() && generator.hasFreeSlot(); queue.pop_front()) {
    const Job &job = queue.front();
    if (Status status = job.mailbox->isAbandoned ? Status() : start(job); !status.ok())
      job.mailbox->post({.choice = job.choice, .outcome = status});
  }
  return !isClosing;
}

Status Scheduler::start(Job job) {
  // A token's chances wait here until its text follows.
  auto next = std::make_shared<Progress>(job.choice);
  auto post = [next, mailbox = job.mailbox] { mailbox->post(std::exchange(*next, {next->choice})); };
  auto checkClient = [mailbox = job.mailbox] {
    return mailbox->isAbandoned ? Status::error("the client has left") : Status();
  };
  if (job.alternatives)
    job.request.onLogits = [=, count = *job.alternatives](int32_t token, std::span<const float> logits) {
      next->tokens.push_back(scoreToken(token, logits, count));
      return checkClient();
    };
  auto onText = [=](std::string_view text) {
    next->text = text;
    if (!text.empty() || !next->tokens.empty())
      post();
    return checkClient();
  };
  auto onDone = [=, this](Result<GeneratedText> outcome) {
    --busySlots;
    next->outcome = std::move(outcome);
    post();
  };
  HLX_TRY(startText(generator, tokenizer, job.request, onText, onDone));
  ++busySlots;
  return {};
}

} // namespace hlx::serve
