#include "compiler/training/ParameterGroups.h"

#include "runtime/plan/StepProtocol.h"

namespace hlx {
namespace {

constexpr int64_t kAlignment = 64;
/// 1 GiB of f32, which every driver can allocate. A larger tensor has a group to itself.
constexpr int64_t kMaxGroupElements = 1 << 28;

int64_t footprint(BufferOp buffer) {
  return int64_t(llvm::alignTo(buffer.getTensorType().getNumElements(), kAlignment));
}

/// Gains and biases are vectors, whatever axes of size one an exporter gave them.
bool decays(BufferOp parameter) {
  ArrayRef<int64_t> shape = parameter.getTensorType().getShape();
  return !parameter.getNoDecay() && std::ssize(shape) - llvm::count(shape, 1) >= 2;
}

void addGroup(ModuleEditor &editor, GroupLayout &layout, ArrayRef<BufferOp> parameters, int64_t size) {
  auto type = RankedTensorType::get({size}, mlir::Float32Type::get(parameters.front()->getContext()));
  auto flat = [&](StringRef name) {
    return editor.addBuffer(Role::Internal, (name + llvm::Twine(layout.groups.size())).str(), type);
  };
  ParameterGroup group{flat("$parameters"), flat("$gradients"), flat("$first_moments"), flat("$second_moments")};

  int64_t offset = 0;
  for (BufferOp parameter : parameters) {
    auto placed = [&](BufferOp buffer, BufferOp whole) {
      buffer.setWithin(whole.getSymName());
      buffer.setOffset(offset);
      return buffer;
    };
    auto companion = [&](Role role, StringRef prefix, BufferOp whole) {
      return placed(editor.addBuffer(role, (prefix + parameter.getUserName()).str(), parameter.getTensorType()), whole);
    };
    placed(parameter, group.parameters);
    layout.gradients[parameter] = companion(Role::Gradient, step::kGradientPrefix, group.gradients);
    companion(Role::Optimizer, step::kFirstMomentPrefix, group.firstMoments);
    companion(Role::Optimizer, step::kSecondMomentPrefix, group.secondMoments);
    offset += footprint(parameter);
    group.decayed = decays(parameter) ? offset : group.decayed;
  }
  layout.groups.push_back(group);
}

} // namespace

GroupLayout layOutGroups(ModuleEditor &editor, ArrayRef<BufferOp> parameters) {
  SmallVector<BufferOp> ordered(parameters);
  std::ranges::stable_partition(ordered, decays);
  GroupLayout layout;
  for (ArrayRef<BufferOp> rest = ordered; !rest.empty();) {
    size_t count = 0;
    int64_t size = 0;
    while (count < rest.size() && (size == 0 || size + footprint(rest[count]) <= kMaxGroupElements))
      size += footprint(rest[count++]);
    addGroup(editor, layout, rest.take_front(count), std::max(size, kAlignment));
    rest = rest.drop_front(count);
  }
  return layout;
}

} // namespace hlx
