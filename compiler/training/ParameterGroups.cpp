#include "compiler/training/ParameterGroups.h"

#include "compiler/ir/StackIndex.h"
#include "runtime/plan/StepProtocol.h"

namespace hlx {
namespace {

/// 1 GiB of f32, which every driver can allocate. A larger tensor has a group to itself.
constexpr int64_t kMaxGroupElements = 1 << 28;

int64_t footprint(BufferOp buffer) {
  return int64_t(llvm::alignTo(buffer.getTensorType().getNumElements(), kGroupBlock));
}

/// Gains and biases are vectors, whatever axes of size one an exporter gave them.
bool decays(BufferOp parameter) {
  ArrayRef<int64_t> shape = parameter.getTensorType().getShape();
  return !parameter.getNoDecay() && std::ssize(shape) - llvm::count(shape, 1) >= 2;
}

class GroupBuilder {
public:
  GroupBuilder(ModuleEditor &editor, bool hasFloat8Moments, const DenseSet<Operation *> &muonMatrices)
      : editor(editor), hasFloat8Moments(hasFloat8Moments), muonMatrices(muonMatrices) {}

  GroupLayout layOut(SmallVector<BufferOp> parameters) && {
    auto place = [&](BufferOp parameter) {
      bool isMatrix = isMuonMatrix(parameter);
      return std::tuple(!decays(parameter), !isMatrix,
                        isMatrix ? matrixShape(parameter).vec() : std::vector<int64_t>());
    };
    llvm::stable_sort(parameters, [&](BufferOp left, BufferOp right) { return place(left) < place(right); });
    for (ArrayRef<BufferOp> rest = parameters; !rest.empty();) {
      size_t count = 0;
      int64_t size = 0;
      while (count < rest.size() && (size == 0 || size + footprint(rest[count]) <= kMaxGroupElements))
        size += footprint(rest[count++]);
      addGroup(rest.take_front(count), std::max(size, kGroupBlock));
      rest = rest.drop_front(count);
    }
    return std::move(layout);
  }

private:
  static ArrayRef<int64_t> matrixShape(BufferOp parameter) { return parameter.getTensorType().getShape().take_back(2); }

  /// The matrices of a stack can join a run only if there would be no gaps between them.
  bool isMuonMatrix(BufferOp parameter) const {
    return muonMatrices.contains(parameter) && decays(parameter) && footprint(parameter) > 0 &&
           (parameter.getTensorType().getRank() == 2 || product(matrixShape(parameter)) % kGroupBlock == 0);
  }

  BufferOp addFlat(const llvm::Twine &name, int64_t size, Type element) {
    return editor.addBuffer(Role::Internal, (name + llvm::Twine(layout.groups.size())).str(),
                            RankedTensorType::get({size}, element));
  }

  static void placeWithin(BufferOp whole, BufferOp part, int64_t offset) {
    part.setWithin(whole.getSymName());
    part.setOffset(offset);
  }

  /// Gives the host a name for the part of `whole` that goes with one parameter.
  BufferOp addPart(BufferOp whole, Role role, const llvm::Twine &name, ArrayRef<int64_t> shape, int64_t offset) {
    BufferOp part = editor.addBuffer(role, name.str(), whole.getTensorType().clone(shape));
    placeWithin(whole, part, offset);
    return part;
  }

  Float8Buffers addFloat8(StringRef moment, ArrayRef<BufferOp> parameters, int64_t size) {
    MLIRContext *context = parameters.front()->getContext();
    std::string codes = (step::kFloat8StatePrefix + moment + ".").str();
    std::string scales = (step::kFloat8StatePrefix + moment + "_scales.").str();
    Float8Buffers flat{addFlat("$" + codes, size, mlir::Float8E4M3FNType::get(context)),
                       addFlat("$" + scales, size / kGroupBlock, mlir::Float32Type::get(context))};
    for (BufferOp parameter : parameters) {
      // A block may span two slices of a stack, so this state is not a stack itself.
      std::string name = parameter.getUserName().str();
      if (size_t index = name.find(kStackIndex); index != name.npos)
        name.replace(index, StringRef(kStackIndex).size(), "*");
      int64_t offset = parameter.getOffset();
      addPart(flat.codes, Role::Optimizer, codes + name, parameter.getTensorType().getShape(), offset);
      addPart(flat.scales, Role::Optimizer, scales + name, {footprint(parameter) / kGroupBlock}, offset / kGroupBlock);
    }
    return flat;
  }

  static void addToRuns(SmallVector<MatrixRun> &runs, BufferOp matrix) {
    ArrayRef<int64_t> shape = matrixShape(matrix);
    int64_t count = matrix.getTensorType().getNumElements() / product(shape);
    if (runs.empty() || runs.back().rows != shape[0] || runs.back().columns != shape[1])
      runs.push_back({matrix.getOffset(), 0, shape[0], shape[1], footprint(matrix) / count});
    runs.back().count += count;
  }

  void addGroup(ArrayRef<BufferOp> parameters, int64_t size) {
    Type f32 = mlir::Float32Type::get(parameters.front()->getContext());
    ParameterGroup group{addFlat("$parameters", size, f32), addFlat("$gradients", size, f32),
                         addFlat("$first_moments", size, f32), addFlat("$second_moments", size, f32)};
    int64_t offset = 0;
    for (BufferOp parameter : parameters) {
      StringRef name = parameter.getUserName();
      ArrayRef<int64_t> shape = parameter.getTensorType().getShape();
      placeWithin(group.parameters, parameter, offset);
      layout.gradients[parameter] =
          addPart(group.gradients, Role::Gradient, step::kGradientPrefix + name, shape, offset);
      addPart(group.firstMoments, Role::Optimizer, step::kFirstMomentPrefix + name, shape, offset);
      addPart(group.secondMoments, Role::Optimizer, step::kSecondMomentPrefix + name, shape, offset);
      if (isMuonMatrix(parameter))
        addToRuns(group.matrices, parameter);
      offset += footprint(parameter);
      group.decayed = decays(parameter) ? offset : group.decayed;
    }
    if (hasFloat8Moments) {
      group.float8First = addFloat8("moment1", parameters, size);
      group.float8SecondRoots = addFloat8("root_moment2", parameters, size);
    }
    layout.groups.push_back(group);
  }

  ModuleEditor &editor;
  bool hasFloat8Moments;
  const DenseSet<Operation *> &muonMatrices;
  GroupLayout layout;
};

} // namespace

GroupLayout layOutGroups(ModuleEditor &editor, ArrayRef<BufferOp> parameters, bool hasFloat8Moments,
                         const DenseSet<Operation *> &muonMatrices) {
  return GroupBuilder(editor, hasFloat8Moments, muonMatrices).layOut(llvm::to_vector(parameters));
}

} // namespace hlx
