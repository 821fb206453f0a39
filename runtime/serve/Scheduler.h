// One thread owns the device. Requests queue for its slots, and get their text back through a mailbox.
#pragma once

#include "runtime/serve/CompletionRequest.h"

#include <atomic>
#include <condition_variable>
#include <thread>

namespace hlx::serve {

struct TokenChance {
  int32_t token;
  double logProbability;
};

struct ScoredToken : TokenChance {
  /// The likeliest first.
  std::vector<TokenChance> alternatives;
};

/// News of one of a request's choices.
struct Progress {
  size_t choice = 0;
  std::string text;
  std::vector<ScoredToken> tokens;
  /// Set in a choice's last.
  std::optional<Result<GeneratedText>> outcome;
};

class Mailbox {
public:
  void post(Progress progress);
  /// All that has come. Empty if nothing does in that time.
  std::vector<Progress> collect(std::chrono::milliseconds patience);

  /// Frees the request's slots at their next token, and its places in the queue.
  std::atomic<bool> isAbandoned = false;

private:
  std::mutex mutex;
  std::condition_variable hasNews;
  std::vector<Progress> news;
};

class Scheduler {
public:
  /// The tokenizer must outlive the scheduler.
  Scheduler(const Session &session, const Tokenizer &tokenizer, size_t queueLimit);
  Scheduler(const Scheduler &) = delete;
  ~Scheduler();

  /// Throws an ApiError if the queue is full. The request is abandoned when the result's last copy goes.
  std::shared_ptr<Mailbox> submit(const CompletionRequest &request);

  struct Load {
    size_t slots, busySlots, waiting;
    /// Once the device has failed, nothing more can be served.
    Status device;
  };
  Load load();

private:
  struct Job {
    TextRequest request;
    std::optional<size_t> alternatives;
    size_t choice;
    std::shared_ptr<Mailbox> mailbox;
  };

  void run();
  /// Waits while there is nothing to do. False when the scheduler is being destroyed.
  bool fillSlots();
  Status start(Job job);

  Generator generator;
  const Tokenizer &tokenizer;
  const size_t slots, queueLimit;
  std::atomic<size_t> busySlots = 0;

  std::mutex mutex;
  std::condition_variable hasWork;
  std::deque<Job> queue;
  Status deviceStatus;
  bool isClosing = false;
  /// The last, since it uses all the others.
  std::thread thread;
};

} // namespace hlx::serve
