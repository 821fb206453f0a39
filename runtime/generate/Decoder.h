// The host's side of GenerateProtocol.h: it moves the state of the slots to the device, and their tokens back.
#pragma once

#include "runtime/executor/Session.h"
#include "runtime/generate/Request.h"

#include <deque>

namespace hlx::generate {

/// A text in a slot, as the host knows it.
struct SlotState {
  size_t slot;
  const GenerationRequest *request;
  /// What the model sees. The last token is not in the caches yet.
  std::span<const int32_t> window;
  std::span<const int32_t> drawn;
};

/// What a step gave a slot. It is valid until the next step is submitted.
struct Draw {
  /// `kNoToken` if the logits were not finite.
  int32_t token;
  /// Only if a request has asked for them.
  std::span<const float> logits;
};

class Decoder {
public:
  explicit Decoder(Session session) : session(std::move(session)) {}

  // Nothing may be in flight at these two.

  /// Caches the tokens of the window from `first` on, but not the last.
  Status prefill(const SlotState &text, size_t first);
  /// Makes the next steps decode these texts. The other slots are idle.
  Status load(std::span<const SlotState> texts);

  /// How many steps may be in flight.
  size_t depth() const;
  size_t stepsInFlight() const { return inFlight.size(); }
  Status submit();
  /// Waits for the oldest step, and gives a draw for each slot.
  Result<std::vector<Draw>> collect();

  Session session;

private:
  /// Returns the position after the chunk.
  Result<size_t> prefillChunk(const SlotState &text, size_t first, const char *entry, const char *input);
  Status setCursors(std::span<const SlotState> texts, std::optional<size_t> position = std::nullopt);
  Status setSampling(std::span<const SlotState> texts);
  Status setPenalties(std::span<const SlotState> texts);
  /// Takes the shape from the plan.
  template <typename T>
  Status set(plan::Role role, const char *name, const std::vector<T> &values);
  /// So many steps that are alike, recorded on first use.
  Result<std::span<Step>> stepsFor(const StepOptions &options, size_t count);

  /// By their entries and outputs.
  std::map<std::pair<std::vector<std::string>, std::vector<std::string>>, std::vector<Step>> recorded;
  std::span<Step> tokenSteps;
  std::deque<Step *> inFlight;
  size_t submitted = 0;
};

} // namespace hlx::generate
