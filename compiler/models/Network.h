#pragma once

#include "compiler/ir/ModuleEditor.h"
#include "compiler/models/Rotary.h"

#include <map>

namespace hlx::transformer {

/// What an entry that runs on KV caches adds to a plain pass over the tokens.
struct Caching {
  /// A scalar: where the first token stands in the context.
  Value position;
  int64_t length = 0;
  Type element;
};

/// Writes a transformer's layers into an entry. Weights and caches are declared on first use, so entries share them.
class Network {
public:
  /// Only a pass without caches has dropout and a load-balancing loss.
  Network(const Config &config, ModuleEditor &editor, Builder &builder, std::optional<Caching> caching = {})
      : config(config), editor(editor), b(builder), caching(caching) {}

  /// `[B, S] -> [B, S, width]`, before the final norm.
  Value hiddenStates(Value tokenIds);
  /// `[B, S, width] -> [B, S, vocabulary]`
  Value logits(Value hidden);
  /// The weighted load-balancing loss of the layers so far, or null.
  Value penalty() const { return balance; }

private:
  struct Heads {
    Value query, key, value;
  };
  /// A projection that adds to the residual stream starts smaller.
  enum class Init { Plain, Residual };

  Value embed(Value tokenIds);
  Value attention(Value input, const Layer &layer);
  Heads projectHeads(Value input, const Layer &layer);
  Value appendToCache(Value heads, StringRef kind);
  Value feedForward(Value input);
  Value mixtureOfExperts(Value input);
  Value activate(Value input);

  Value norm(const std::string &path, Value input, Norm kind);
  Value linear(const std::string &path, Value input, int64_t width, bool hasBias, Init init = Init::Plain);
  Value dropout(Value input, bool applies) { return applies && !caching ? editor.dropout(b, input) : input; }
  /// The rows of a `[positions, ...]` table that belong to this entry's tokens.
  Value rowsAtPositions(Value table);
  const RotaryTable &rotaryRows(int64_t headSize);

  Value matrix(const std::string &path, ArrayRef<int64_t> shape, Init init = Init::Plain);
  Value vector(const std::string &name, int64_t size, double initial);
  Value parameter(const std::string &name, ArrayRef<int64_t> shape, double mean, double stddev);
  std::string inLayer(const std::string &path) const { return joined(config.names.layers, '.', layerIndex, '.', path); }
  /// Names the ops that follow.
  void enter(const std::string &path) { b.location = mlir::NameLoc::get(b.getStringAttr(path)); }

  const Config &config;
  ModuleEditor &editor;
  Builder &b;
  std::optional<Caching> caching;

  int64_t tokenCount = 0;
  size_t layerIndex = 0;
  Value tokenTable, balance;
  std::map<int64_t, RotaryTable> rotaryByHeadSize;
};

} // namespace hlx::transformer
