#include "runtime/plan/StoredWeights.h"

namespace hlx {

WeightStorage storageOf(const PlanFile &plan, const plan::Tensor &weight) {
  if (weight.encoding())
    return {findEncoding(weight.encoding()->string_view()),
            weight.scales() < 0 ? nullptr : plan.table().tensors()->Get(weight.scales())};
  if (weight.type() != ElementType::F8_E4M3)
    return {};
  // The first plans named no encodings, and their FP8 weights found their scales by name.
  const plan::Tensor *scales = plan.findTensor(weight.role(), joined(nameOf(weight), kScaleSuffix));
  return {scales ? findEncoding("fp8") : nullptr, scales};
}

} // namespace hlx
