#include "runtime/executor/Checks.h"

#include "runtime/plan/CheckProtocol.h"
#include "runtime/support/Text.h"

#include <algorithm>

namespace hlx {
namespace {

bool writes(const plan::Dispatch &dispatch, ArenaRange range) {
  return std::ranges::any_of(*dispatch.bindings(), [&](const plan::Binding *binding) {
    return (binding->access() & plan::Access::Write) == plan::Access::Write && ArenaRange::of(*binding).contains(range);
  });
}

} // namespace

bool isCheck(const plan::Tensor &tensor) {
  return tensor.role() == plan::Role::State && tensor.type() == ElementType::I32 && tensor.shape()->empty() &&
         nameOf(tensor).starts_with(kCheckPrefix);
}

std::vector<const plan::Tensor *> checksOf(const Session::State &session, const plan::Entry &entry) {
  std::vector<const plan::Tensor *> checks;
  for (const plan::Tensor *tensor : session.plan->tensors(plan::Role::State)) {
    const plan::Placement *placement = isCheck(*tensor) ? session.placementOf(*tensor) : nullptr;
    if (placement && std::ranges::any_of(*entry.dispatches(), [&](const plan::Dispatch *dispatch) {
          return writes(*dispatch, ArenaRange::of(*tensor, *placement));
        }))
      checks.push_back(tensor);
  }
  return checks;
}

Status failureOf(const plan::Tensor &check) {
  return Status::error("the model cannot take this data: ",
                       printable(nameOf(check).substr(std::string_view(kCheckPrefix).size())));
}

} // namespace hlx
