#include "compiler/models/Network.h"

#include "compiler/models/layers/Branches.h"
#include "compiler/models/layers/Heads.h"

namespace hlx::transformer {
namespace {

/// Finite, so that a row that is all padding still has a softmax.
constexpr double kHiddenScore = -1e9;

} // namespace

Value Network::addBranch(const Layer &layer, const auto &part, const Branch &branch, Value hidden) {
  using enum NormPlacement;
  auto norm = [&](const std::string &name, Value input, bool applies) {
    return applies ? layers.norm(layers.inLayer(name), input) : input;
  };
  Value input = norm(branch.normBefore, hidden, layer.norms == Before || layer.norms == Both);
  Value change = std::visit([&](const auto &choice) { return buildBranch(layers, choice, input); }, part);
  change = norm(branch.normAfter, change, layer.norms == After || layer.norms == Both);
  change = layers.dropout(layers.scaled(change, layer.branchScale), branch.dropout);
  return norm(branch.normAfter, b.add(hidden, change), layer.norms == AfterSum);
}

Value Network::hiddenStates(const Tokens &tokens) {
  const WeightNames &names = config.names;
  int64_t length = shapeOf(tokens.ids)[1];
  tokenTable = readTokenTable(layers);
  layers.recordStarts = tokens.recordStarts;
  Value hidden = embed(layers, tokenTable, tokens);
  if (tokens.mask) {
    Value isHidden = b.compare(Predicate::Eq, b.reshape(tokens.mask, {-1, 1, 1, length}), 0.0);
    layers.paddingBias = b.select(isHidden, kHiddenScore, b.splat(b.getF32Type(), shapeOf(isHidden), 0));
  }
  bool runsTwice = layers.caching && layers.caching->keepsBothRotations;
  if (runsTwice)
    hidden = b.broadcast(hidden, {2, length, config.width});

  Branch mixer{names.normBeforeMixer, names.normAfterMixer, config.dropout.mixer};
  Branch feedForward{names.normBeforeFeedForward, names.normAfterFeedForward, config.dropout.feedForward};
  for (auto [index, layer] : llvm::enumerate(config.layers)) {
    layers.layerIndex = index;
    hidden = addBranch(layer, layer.mixer, mixer, hidden);
    hidden = addBranch(layer, layer.feedForward, feedForward, hidden);
  }
  if (!runsTwice)
    return hidden;
  Value isShort = b.compare(Predicate::Lt, layers.caching->position, double(*longTextThreshold(config)));
  return b.select(isShort, b.slice(hidden, 0, 0, 1), b.slice(hidden, 0, 1, 1));
}

Value Network::logits(const Tokens &tokens) {
  Value hidden = hiddenStates(tokens);
  return config.classifier ? classLogits(layers, *config.classifier, hidden, tokens.ids)
                           : tokenLogits(layers, hidden, tokenTable);
}

} // namespace hlx::transformer
