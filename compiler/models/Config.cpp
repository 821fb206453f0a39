#include "compiler/models/Config.h"

#include <algorithm>
#include <limits>

namespace hlx::transformer {
namespace {

constexpr double kMaxElements = std::numeric_limits<uint32_t>::max();
/// Rotary tables are computed here and stored in the plan.
constexpr double kMaxRotaryElements = 1 << 25;

Status checkCount(const char *what, std::initializer_list<int64_t> factors, double limit = kMaxElements) {
  double count = 1;
  for (int64_t factor : factors)
    count *= double(factor);
  if (count <= limit)
    return {};
  return Status::error(what, " would have ", count, " elements, and the limit is ", int64_t(limit));
}

Status checkExtent(const Config &config, const char *name, int64_t size, bool countsPositions) {
  if (size < 1 || size > kMaxExtent)
    return Status::error("the dimension `", name, "` must be between 1 and ", kMaxExtent, ", got ", size);
  if (countsPositions && config.positionLimit > 0 && size > config.positionLimit)
    return Status::error("the dimension `", name, "` is ", size, ", but the model has only ", config.positionLimit,
                         " positions");
  return {};
}

Status checkPart(const Attention &attention, int64_t width, const Extents &extents) {
  int64_t projected = (attention.heads + 2 * attention.kvHeads) * attention.headSize;
  HLX_TRY(checkCount("an attention weight", {projected, width}));
  HLX_TRY(
      checkCount("an attention activation", {std::max(extents.batch * extents.sequence, extents.context), projected}));
  if (!attention.rotary)
    return {};
  return checkCount("the rotary table", {std::max(extents.sequence, extents.context), attention.rotary->size},
                    kMaxRotaryElements);
}

Status checkPart(const ValueOutput &, int64_t width, const Extents &) {
  return checkCount("an attention weight", {width, width});
}

Status checkPart(const GatedDeltaNet &net, int64_t width, const Extents &extents) {
  // The first check keeps the sum below from overflowing.
  HLX_TRY(checkCount("a delta net's state", {extents.batch, net.valueHeads, net.keySize, net.valueSize}));
  int64_t projected = 2 * (net.keyHeads * net.keySize + net.valueHeads * net.valueSize);
  HLX_TRY(checkCount("a delta net's weight", {projected, width}));
  return checkCount("a delta net's activation", {extents.batch, extents.sequence, projected});
}

Status checkPart(const Experts &experts, int64_t width, const Extents &extents) {
  HLX_TRY(checkCount("a feed-forward weight", {experts.count, experts.mlp.width, width}));
  return checkCount("a feed-forward activation",
                    {extents.batch, extents.sequence, experts.perToken, std::max(experts.mlp.width, width)});
}

Status checkPart(const Mlp &mlp, int64_t width, const Extents &extents) {
  return checkPart(Experts{.mlp = mlp, .count = 1, .perToken = 1}, width, extents);
}

} // namespace

bool isCausal(const Config &config) {
  return !config.classifier && std::ranges::all_of(config.layers, [](const Layer &layer) {
    const auto *attention = std::get_if<Attention>(&layer.mixer);
    return !attention || attention->causal;
  });
}

bool isRecurrent(const Config &config) {
  return std::ranges::any_of(config.layers,
                             [](const Layer &layer) { return std::holds_alternative<GatedDeltaNet>(layer.mixer); });
}

std::optional<int64_t> longTextThreshold(const Config &config) {
  for (const Layer &layer : config.layers)
    if (const auto *attention = std::get_if<Attention>(&layer.mixer))
      if (attention->rotary && !attention->rotary->longDivisors.empty())
        return attention->rotary->originalContext;
  return std::nullopt;
}

Status checkSizes(const Config &config, const Extents &extents) {
  HLX_TRY(checkExtent(config, "batch", extents.batch, false));
  HLX_TRY(checkExtent(config, "sequence", extents.sequence, true));
  HLX_TRY(checkExtent(config, "context", extents.context, true));
  HLX_TRY(checkExtent(config, "slots", extents.slots, false));

  HLX_TRY(checkCount("the token embedding", {config.vocabulary, config.width}));
  if (config.learnedPositions)
    HLX_TRY(checkCount("the position embedding", {config.positionLimit, config.width}));
  if (!config.classifier)
    HLX_TRY(checkCount("the logits", {extents.batch, extents.sequence, config.vocabulary}));
  auto check = [&](const auto &part) { return checkPart(part, config.width, extents); };
  for (const Layer &layer : config.layers) {
    HLX_TRY(std::visit(check, layer.feedForward));
    HLX_TRY(std::visit(check, layer.mixer));
  }
  return {};
}

} // namespace hlx::transformer
