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

} // namespace

Status checkSizes(const Config &config, const Extents &extents) {
  HLX_TRY(checkExtent(config, "batch", extents.batch, false));
  HLX_TRY(checkExtent(config, "sequence", extents.sequence, true));
  HLX_TRY(checkExtent(config, "context", extents.context, true));

  int64_t tokens = extents.batch * extents.sequence, longest = std::max(extents.sequence, extents.context);
  int64_t copies = config.experts.count > 0 ? config.experts.perToken : 1;
  HLX_TRY(checkCount("the token embedding", {config.vocabulary, config.width}));
  if (config.positions == Positions::Learned)
    HLX_TRY(checkCount("the position embedding", {config.positionLimit, config.width}));
  HLX_TRY(checkCount("the logits", {tokens, config.vocabulary}));
  HLX_TRY(
      checkCount("a feed-forward weight", {std::max<int64_t>(config.experts.count, 1), config.mlpWidth, config.width}));
  HLX_TRY(checkCount("a feed-forward activation", {tokens, copies, std::max(config.mlpWidth, config.width)}));
  for (const Layer &layer : config.layers) {
    int64_t projected = (layer.heads + 2 * layer.kvHeads) * layer.headSize;
    HLX_TRY(checkCount("an attention weight", {projected, config.width}));
    HLX_TRY(checkCount("an attention activation", {std::max(tokens, extents.context), projected}));
    if (config.positions == Positions::Rotary)
      HLX_TRY(checkCount("the rotary table", {longest, layer.headSize}, kMaxRotaryElements));
  }
  return {};
}

} // namespace hlx::transformer
