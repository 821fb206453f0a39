#include "runtime/generate/Request.h"

#include <cfloat>
#include <cmath>

namespace hlx {

Status GenerationRequest::checkSampling() const {
  if (!(temperature >= 0 && temperature <= FLT_MAX))
    return Status::error("the temperature must be a number of 0 or more, not ", temperature);
  if (topK < 0)
    return Status::error("top-k must be 0 or more, not ", topK);
  if (!(topP >= FLT_MIN && topP <= 1))
    return Status::error("top-p must be above 0 and at most 1, not ", topP);
  if (!(minP >= 0 && minP <= 1))
    return Status::error("min-p must be from 0 to 1, not ", minP);
  if (!(repetitionPenalty >= 1 / kLargestPenalty && repetitionPenalty <= kLargestPenalty))
    return Status::error("the repetition penalty must be from ", 1 / kLargestPenalty, " to ", kLargestPenalty, ", not ",
                         repetitionPenalty);
  if (!(std::abs(presencePenalty) <= kLargestPenalty && std::abs(frequencyPenalty) <= kLargestPenalty))
    return Status::error("the presence and frequency penalties must be from ", -kLargestPenalty, " to ",
                         kLargestPenalty);
  return {};
}

} // namespace hlx
