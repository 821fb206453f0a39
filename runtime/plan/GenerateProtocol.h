// The entry points and tensors through which the host generates text. Both sides of a plan rely on these names and
// fields, so they are only ever appended to.
//
// A token takes one entry that writes `$logits` and then a sampler, which moves `$cursor` on. Nothing comes from the
// host in between, so it can queue several tokens ahead, each with its own read-back of the cursor.
//
// A plan decodes a number of texts at once, each in a slot with its own cursor, settings and caches. Slots are the
// first axis of these tensors. Plans of format 1 have one slot, and some of their tensors lack that axis.
#pragma once

#include <cstdint>

namespace hlx::generate {

/// Adds `$prompt` to the KV caches at the cursor's position, and moves the position past it. All slots but one must be
/// idle, and the whole of `$prompt` must fit into the context.
inline constexpr const char *kPrefillEntry = "prefill";
/// The same for `$long_prompt`, which holds more tokens. Only a plan with a long context has it.
inline constexpr const char *kLongPrefillEntry = "prefill_long";
/// Adds the cursor's token to the caches at its position, and writes `$logits`.
inline constexpr const char *kDecodeEntry = "decode";
/// Stands in for both in a model without caches: copies the logits that `forward` gave at the cursor's position.
inline constexpr const char *kPickEntry = "pick_logits";

/// May run before a sampler: counts the cursor's token unless it is the prompt's, and lowers the `$logits` of those
/// that have occurred. A plan without it ignores `MinP` too.
inline constexpr const char *kPenalizeEntry = "penalize";

/// The sampler for the slots with a `TopK` from one to `kFewCandidates`.
inline constexpr const char *kSampleFewEntry = "sample_few";
inline constexpr int64_t kFewCandidates = 128;
/// Writes the `$cutoff` that `TopK`, `TopP` and `MinP` imply.
inline constexpr const char *kCutoffEntry = "find_cutoff";
/// The sampler for the other slots, over every token whose logit is at least `$cutoff`.
inline constexpr const char *kSampleAllEntry = "sample_all";

/// An i32 input, `[1, chunk]`. Padding at its end is harmless: `decode` overwrites each row before it reads it.
inline constexpr const char *kPrompt = "$prompt";
inline constexpr const char *kLongPrompt = "$long_prompt";

/// State that only gives the context's length by its size, since a model may have no cache to tell it by.
inline constexpr const char *kContext = "$context";

/// i32 state, `[slots, CursorFieldCount]`.
inline constexpr const char *kCursor = "$cursor";
enum CursorField : int {
  Seed,
  /// How many tokens have been sampled.
  Drawn,
  /// Where `Token` stands in the context, or `kIdle`.
  Position,
  /// A sampler gives `kNoToken` for logits that are not finite, except in a plan without `penalize`.
  Token,
  CursorFieldCount,
};

/// A slot at this position keeps its cursor and its caches.
inline constexpr int32_t kIdle = -1;
inline constexpr int32_t kNoToken = -1;

/// An f32 input.
inline constexpr const char *kSampling = "$sampling";
enum SamplingField : int {
  /// Above zero. Greedy decoding is a `TopK` of one.
  Temperature,
  TopK,
  TopP,
  MinP,
  SamplingFieldCount,
};

/// An f32 input.
inline constexpr const char *kPenalties = "$penalties";
enum PenaltyField : int { Repetition, Presence, Frequency, PenaltyFieldCount };
/// An f32 input, `[slots, vocabulary]`: one for each token of the prompt.
inline constexpr const char *kInPrompt = "$in_prompt";
/// f32 state, `[slots, vocabulary]`: how often each token has been drawn.
inline constexpr const char *kDrawCounts = "$draw_counts";

/// f32 state, `[slots, vocabulary]`.
inline constexpr const char *kLogits = "$logits";
/// f32 state, `[slots, 1]`.
inline constexpr const char *kCutoff = "$cutoff";

/// State, `$cache.<layer>.key` and `$cache.<layer>.value`, each `[slots, context, width]`.
inline constexpr const char *kCachePrefix = "$cache.";

} // namespace hlx::generate
