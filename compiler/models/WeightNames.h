#pragma once

#include <string>

namespace hlx::transformer {

/// The path of each module, whose tensors are `<path>.weight` and `<path>.bias`. The defaults are those of the YAML
/// spec.
struct WeightNames {
  /// The projections of an MLP. `gateUp` is one for both, with the gate's rows first, or empty if each has its own.
  struct Mlp {
    std::string gate, up, gateUp, down;
  };

  /// A gated delta net's. `grouped` and `groupedRates` are one projection for the first two and one for the next two,
  /// with the rows of each key head together, or empty if each has its own.
  struct DeltaNet {
    std::string qkv = "delta_net.qkv", gate = "delta_net.gate", rate = "delta_net.rate", step = "delta_net.step";
    std::string grouped, groupedRates;
    std::string convolution = "delta_net.convolution", norm = "delta_net.norm", output = "delta_net.output";
    /// Whole tensor names.
    std::string logDecay = "delta_net.log_decay", stepBias = "delta_net.step_bias";
  };

  std::string tokens = "tokens", positions = "positions", finalNorm = "norm", head = "head";
  std::string tokenTypes, embeddingNorm;
  /// A classifier's square projection, which checkpoints count to the body (`pooler`) or to the head.
  std::string pooler, headHidden;
  /// The rest stand under `<layers>.<index>.`.
  std::string layers = "layers";
  std::string normBeforeMixer = "attention_norm", normAfterMixer;
  std::string normBeforeFeedForward = "mlp_norm", normAfterFeedForward;

  /// One projection for all three, or empty if each has its own.
  std::string qkv = "attention.qkv";
  std::string query, key, value = "attention.value", output = "attention.output";
  std::string queryNorm = "attention.query_norm", keyNorm = "attention.key_norm";

  Mlp mlp{.gate = "mlp.gate", .up = "mlp.up", .down = "mlp.down"};
  std::string router = "mlp.router";
  /// Whole tensor names, since files differ in their endings. Each is `[experts, out, in]`, or else names one tensor
  /// for each expert, as ir/Stacks.h describes.
  Mlp experts{.gate = "mlp.gate.weight", .up = "mlp.up.weight", .down = "mlp.down.weight"};

  Mlp sharedExpert;
  std::string sharedExpertGate;
  DeltaNet deltaNet;

  /// How the names of a norm's two tensors end.
  std::string normGain = ".weight", normBias = ".bias";
  /// Whether the layers' matrices are `[in, out]`, as GPT-2's are, rather than `[out, in]`.
  bool inputMajor = false;
};

} // namespace hlx::transformer
