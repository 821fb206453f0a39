// The entry points and tensors through which the host generates text. Both sides of a plan rely on these names and
// slots, so they are only ever appended to.
//
// A token takes one entry that writes `$logits` and then a sampler, which moves `$cursor` on. Nothing comes from the
// host in between, so it can queue several tokens ahead, each with its own read-back of the cursor.
#pragma once

#include <cstdint>

namespace hlx::generate {

/// Adds `$prompt` to the KV caches at the cursor's position, and moves the position past it.
inline constexpr const char *kPrefillEntry = "prefill";
/// Adds the cursor's token to the caches at its position, and writes `$logits`.
inline constexpr const char *kDecodeEntry = "decode";
/// Stands in for both in a model without caches: copies the logits that `forward` gave at the cursor's position.
inline constexpr const char *kPickEntry = "pick_logits";

/// May run before a sampler: counts the cursor's token unless it is the prompt's, and lowers the `$logits` of those
/// that have occurred. A plan without it ignores `MinP` too.
inline constexpr const char *kPenalizeEntry = "penalize";

/// The sampler for a `TopK` from one to `kFewCandidates`.
inline constexpr const char *kSampleFewEntry = "sample_few";
inline constexpr int64_t kFewCandidates = 128;
/// Writes the `$cutoff` that `TopK`, `TopP` and `MinP` imply.
inline constexpr const char *kCutoffEntry = "find_cutoff";
/// The sampler over every token whose logit is at least `$cutoff`.
inline constexpr const char *kSampleAllEntry = "sample_all";

/// An i32 input, `[1, chunk]`. Padding at its end is harmless: `decode` overwrites each row before it reads it.
inline constexpr const char *kPrompt = "$prompt";

/// State that only gives the context's length by its size, since a model may have no cache to tell it by.
inline constexpr const char *kContext = "$context";

/// i32 state.
inline constexpr const char *kCursor = "$cursor";
enum CursorSlot : int {
  Seed,
  /// How many tokens have been sampled.
  Drawn,
  /// Where `Token` stands in the context.
  Position,
  Token,
  CursorSlotCount,
};

/// An f32 input.
inline constexpr const char *kSampling = "$sampling";
enum SamplingSlot : int {
  /// Above zero. Greedy decoding is a `TopK` of one.
  Temperature,
  TopK,
  TopP,
  MinP,
  SamplingSlotCount,
};

/// An f32 input.
inline constexpr const char *kPenalties = "$penalties";
enum PenaltySlot : int { Repetition, Presence, Frequency, PenaltySlotCount };
/// An f32 input, `[1, vocabulary]`: one for each token of the prompt.
inline constexpr const char *kInPrompt = "$in_prompt";
/// f32 state, `[1, vocabulary]`: how often each token has been drawn.
inline constexpr const char *kDrawCounts = "$draw_counts";

/// f32 state, `[1, vocabulary]`.
inline constexpr const char *kLogits = "$logits";
/// Scalar f32 state.
inline constexpr const char *kCutoff = "$cutoff";

/// State, `$cache.<layer>.key` and `$cache.<layer>.value`, each `[1, context, width]`.
inline constexpr const char *kCachePrefix = "$cache.";

} // namespace hlx::generate
