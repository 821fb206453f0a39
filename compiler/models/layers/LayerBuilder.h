#pragma once

#include "compiler/ir/ModuleEditor.h"
#include "compiler/models/layers/Rotary.h"
#include "compiler/models/layers/Routing.h"

namespace hlx::transformer {

/// What an entry that runs on KV caches adds to a plain pass over the tokens.
struct Caching {
  /// `[B]`: where each example's first token stands in its context.
  Value position;
  /// `[1]`: the slot that the one example belongs to. Null if there is an example for each slot.
  Value slot;
  int64_t length = 0, slots = 1;
  Type element;
  /// A text that passes `longTextThreshold` changes the rotation of its earlier tokens too, and with it all that is
  /// cached. So if the caches are that long, the tokens run as a batch of two: rotated as a short text, and as a long
  /// one.
  bool keepsBothRotations = false;
};

/// What the layers of one entry share: weights, norms, projections and positions. Weights and caches are declared on
/// first use, so all entries have the same.
class LayerBuilder {
public:
  /// What a projection writes to. One into the residual stream may start smaller.
  enum class Into { Branch, Residual };

  /// Only a pass without caches has dropout and a load-balancing loss.
  LayerBuilder(const Config &config, ModuleEditor &editor, Builder &builder, std::optional<Caching> caching);

  Value norm(const std::string &path, Value input) { return norm(path, input, config.norm.kind); }
  Value norm(const std::string &path, Value input, Norm::Kind kind);
  Value linear(const std::string &path, Value input, int64_t width, bool hasBias, Into into = Into::Branch);
  Value activate(Activation activation, Value input);
  /// At a share of the run-time rate.
  Value dropout(Value input, double share);
  Value scaled(Value value, double factor) { return factor == 1 ? value : b.mul(value, factor); }
  /// A weight of two or more axes, by its tensor's name.
  Value matrix(const std::string &name, ArrayRef<int64_t> shape, Into into = Into::Branch);
  Value vector(const std::string &name, int64_t size, double initial);

  /// The rows of a `[positions, ...]` table that belong to this entry's `count` tokens. With caches, for each example.
  Value rowsAtPositions(Value table, int64_t count);
  RotaryTable rotaryRows(const Rotary &rotary, int64_t count);

  std::string inLayer(const std::string &path) const { return joined(config.names.layers, '.', layerIndex, '.', path); }
  /// Names the ops that follow.
  void enter(StringRef path) { b.location = mlir::NameLoc::get(b.getStringAttr(path)); }

  const Config &config;
  ModuleEditor &editor;
  Builder &b;
  const std::optional<Caching> caching;
  size_t layerIndex = 0;
  BalanceLoss balanceLoss;
  /// `[B, 1, 1, S]`, added to the scores of attention, or null.
  Value paddingBias;
  /// Those of Tokens, or null. Rotations need not start anew with a record, since only their differences count.
  Value recordStarts;

private:
  Value parameter(const std::string &name, ArrayRef<int64_t> shape, double mean, double stddev);

  /// Layers that rotate alike share their rows.
  std::vector<std::pair<Rotary, RotaryTable>> rotaryTables;
};

} // namespace hlx::transformer
