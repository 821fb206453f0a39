// The entry points and tensors through which the host drives a training step. Both sides of a plan rely on these
// names and slots, so they are only ever appended to.
#pragma once

#include <cstdint>

namespace hlx::step {

/// Derives what depends on the weights alone, such as their 16-bit copies. Runs after any weight is set, if present.
inline constexpr const char *kPrepareEntry = "prepare";
/// An entry whose name starts so writes copies of one frozen weight, and runs whenever that weight is set.
inline constexpr const char *kPreparationPrefix = "prepare.";
/// Writes the model's outputs.
inline constexpr const char *kForwardEntry = "forward";
/// Writes `$loss`.
inline constexpr const char *kEvaluateEntry = "evaluate";
/// Writes `$loss` and every gradient.
inline constexpr const char *kGradientsEntry = "gradients";
/// Unscales and clips the gradients, applies the optimizer, and writes `$report`.
inline constexpr const char *kUpdateEntry = "update";
/// A plan may have these too, each to run in place of `update`, whose name theirs start with.
inline constexpr const char *kAdamW8Entry = "update_adamw8";
inline constexpr const char *kMuonEntry = "update_muon";

inline constexpr const char *kLabels = "labels";
inline constexpr int32_t kIgnoredLabel = -100;
inline constexpr const char *kGradientPrefix = "grad.";
inline constexpr const char *kFirstMomentPrefix = "moment1.";
inline constexpr const char *kSecondMomentPrefix = "moment2.";
/// `update_adamw8` keeps its state in tensors with this prefix, and leaves the moments above alone.
inline constexpr const char *kFloat8StatePrefix = "$fp8.";

/// The LoRA adapters of a weight are its name with these suffixes, `[rank, inputs]` and `[outputs, rank]`.
inline constexpr const char *kLoraDownSuffix = ".lora_A";
inline constexpr const char *kLoraUpSuffix = ".lora_B";
/// A frozen scalar that belongs with the adapters: their product is scaled by alpha over the rank.
inline constexpr const char *kLoraAlpha = "lora_alpha";

/// An f32 input. `forward` reads it too if the model has dropout.
inline constexpr const char *kSettings = "$settings";
enum Setting : int {
  LearningRate,
  /// One minus each beta, which f32 holds more exactly than a beta near one.
  OneMinusBeta1,
  OneMinusBeta2,
  Epsilon,
  WeightDecay,
  /// Zero turns clipping off.
  ClipNorm,
  /// One for SGD with momentum beta1, zero for AdamW.
  UseSgd,
  DropoutRate,
  /// One over the number of labels in all micro-batches and ranks of the step.
  LabelWeight,
  /// One over the number of micro-batches and ranks, for losses that are means already.
  BatchWeight,
  /// One adds to the gradients, zero overwrites them.
  Accumulate,
  /// One lets `update` change the loss scale.
  DynamicScale,
  OneMinusMuonMomentum,
  /// What DPO multiplies the ratios of log-probabilities by.
  DpoBeta,
  SettingCount = 16,
};

/// An i32 input that keys every random number.
inline constexpr const char *kRandomKey = "$random";
enum RandomKeySlot : int {
  Seed,
  Step,
  /// The index of this micro-batch's first example among all those of the step.
  FirstExample,
  RandomKeySlotCount = 4,
};

/// A seed as a key holds it. Both halves count.
inline int32_t foldSeed(uint64_t seed) { return static_cast<int32_t>(seed ^ seed >> 32); }

/// f32 optimizer state. The host sets the first loss scale.
inline constexpr const char *kOptimizer = "$optimizer";
enum OptimizerSlot : int { AppliedSteps, LossScale, StepsSinceOverflow, OptimizerSlotCount = 4 };

/// A scalar f32 output: this micro-batch's share of the step's loss, unscaled.
inline constexpr const char *kLoss = "$loss";
/// Shares like `$loss`. With DPO both are written wherever that is. A classifier's `evaluate` writes the first.
inline constexpr const char *kAccuracy = "$accuracy";
inline constexpr const char *kRewardMargin = "$reward_margin";

/// An f32 output. A step whose gradient norm is not finite is skipped.
inline constexpr const char *kReport = "$report";
enum ReportSlot : int { GradientNorm, Skipped, NextLossScale, ReportSlotCount = 4 };

} // namespace hlx::step
