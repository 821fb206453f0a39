#include "compiler/backend/schedule/HazardVerifier.h"

#include <algorithm>

namespace hlx {
namespace {

struct Touch {
  uint32_t arena;
  uint64_t begin, end;
  bool writes;
  const plan::DispatchT *dispatch;
  BoundRows rows;
};

/// Whether the rows of the later touch lie in the gaps between those of the earlier one.
bool interleave(const Touch &earlier, const Touch &later) {
  uint64_t pitch = earlier.rows.pitch;
  if (pitch == 0 || later.rows.pitch != pitch)
    return false;
  uint64_t distance = (later.begin - earlier.begin) % pitch;
  return distance >= earlier.rows.rowBytes && distance + later.rows.rowBytes <= pitch;
}

Status verifyBetweenBarriers(std::vector<Touch> &touches, const std::string &entry) {
  std::ranges::sort(touches, {}, [](const Touch &touch) { return std::pair(touch.arena, touch.begin); });
  for (auto first = touches.begin(); first != touches.end(); ++first)
    for (auto second = first + 1;
         second != touches.end() && second->arena == first->arena && second->begin < first->end; ++second)
      if (first->dispatch != second->dispatch && (first->writes || second->writes) && !interleave(*first, *second))
        return Status::error("hazard in entry ", entry, ": ", first->dispatch->name, " and ", second->dispatch->name,
                             " both touch byte ", second->begin, " of arena ", first->arena,
                             " with no barrier between");
  touches.clear();
  return {};
}

} // namespace

Status verifyHazards(const plan::ProgramT &program, const RowsOfBindings &rows) {
  for (const auto &entry : program.entries) {
    std::vector<Touch> touches;
    for (const auto &dispatch : entry->dispatches) {
      if (dispatch->barrier)
        HLX_TRY(verifyBetweenBarriers(touches, entry->name));
      for (size_t index = 0; index < dispatch->bindings.size(); ++index) {
        const plan::Binding &binding = dispatch->bindings[index];
        uint64_t end = binding.offset() + binding.size();
        if (binding.arena() >= program.arenas.size() || end > program.arenas[binding.arena()])
          return Status::error(dispatch->name, " in entry ", entry->name, " reaches outside its arena");
        bool writes = (binding.access() & plan::Access::Write) == plan::Access::Write;
        auto own = rows.find({dispatch.get(), index});
        touches.push_back({binding.arena(), binding.offset(), end, writes, dispatch.get(),
                           own == rows.end() ? BoundRows() : own->second});
      }
    }
    HLX_TRY(verifyBetweenBarriers(touches, entry->name));
  }
  return {};
}

} // namespace hlx
