// Continuous batching: requests take the plan's slots and leave them between steps. The command line, the C API and the
// server all generate through this class.
#pragma once

#include "runtime/generate/Decoder.h"
#include "runtime/generate/PlanAbilities.h"

#include <chrono>

namespace hlx {

class Generator {
public:
  using DoneHandler = std::function<void(Result<GenerationReport>)>;

  explicit Generator(Session session);

  /// Serves one request. Calls `onToken` for each new token as soon as it arrives.
  Result<GenerationReport> generate(const GenerationRequest &request, const TokenHandler &onToken);

  bool hasFreeSlot() const;
  bool isIdle() const;
  /// Gives a request a free slot, unless it refuses it. `advance` then calls the handlers, `onDone` once. Logits that
  /// are not finite, and a failure of `onToken`, end only this request.
  Status start(GenerationRequest request, TokenHandler onToken, DoneHandler onDone);
  /// Gives every request at least one more token. A failure ends them all.
  Status advance();

private:
  using Clock = std::chrono::steady_clock;

  struct Continuation {
    GenerationRequest request;
    TokenHandler onToken;
    DoneHandler onDone;
    /// The prompt and all that followed. The model sees it from `windowStart` on.
    std::vector<int32_t> text;
    size_t windowStart = 0;
    /// Until then, the steps in flight are not for this text.
    bool isLoaded = false;
    GenerationReport report;
    Clock::time_point start = Clock::now();

    int64_t windowSize() const { return std::ssize(text) - static_cast<int64_t>(windowStart); }
    bool isScoringPrompt() const { return text.size() < request.prompt.size(); }
    int64_t remaining() const { return request.maxTokens + std::ssize(request.prompt) - std::ssize(text); }
  };

  struct Slot {
    std::optional<Continuation> work;
    /// The tokens at the start of its caches.
    std::vector<int32_t> cached;
    Clock::time_point lastUse;
  };

  Slot &chooseSlot(const GenerationRequest &request);
  Status step();
  Status reload();
  size_t stepsToQueue() const;
  Status collect();
  Status take(Continuation &work, const generate::Draw &draw);
  void keepInContext(Slot &slot);
  void finish(Slot &slot, const Status &status);

  generate::Decoder decoder;
  std::vector<Slot> slots;
  /// Whether the device's cursors are not those of the texts in the slots.
  bool needsReload = false;
};

} // namespace hlx
