#include "compiler/backend/target/DeviceProfile.h"

#include "compiler/backend/target/profiles/Amd.h"
#include "compiler/backend/target/profiles/Intel.h"
#include "compiler/backend/target/profiles/Nvidia.h"
#include "compiler/backend/target/profiles/Others.h"

namespace hlx {
namespace {

constexpr const DeviceProfile *kProfiles[] = {&kHopper, &kGeforce,         &kRdna2, &kRdna3,   &kRdna4, &kArcA,
                                              &kArcB,   &kIntelIntegrated, &kApple, &kGeneric, &kCpu};

} // namespace

bool DeviceProfile::runs(Target target) const {
  if (this == &kCpu && usesBf16(target))
    return false;
  Engine needed = !usesMatrixUnits(target)     ? Engine::Registers
                  : target == Target::Coopmat2 ? Engine::TensorAddressing
                                               : Engine::SubgroupMatrices;
  return llvm::any_of(matmulCandidates, [&](const MatmulCandidate &one) { return one.tile.engine == needed; });
}

const DeviceProfile &defaultProfile() { return kHopper; }

ArrayRef<const DeviceProfile *> allProfiles() { return kProfiles; }

const DeviceProfile *findProfile(StringRef name) {
  const auto *found = llvm::find_if(kProfiles, [&](const DeviceProfile *profile) { return name == profile->name; });
  return found == std::end(kProfiles) ? nullptr : *found;
}

SmallVector<MatrixShape> matrixShapesFor(const DeviceProfile &profile, Target target, bool hasInt8Products) {
  if (!usesMatrixUnits(target))
    return {};
  SmallVector<MatrixShape> shapes;
  for (MatrixShape shape : target == Target::Coopmat2 ? profile.matrixShapes.first(1) : profile.matrixShapes) {
    shape.int8K = hasInt8Products ? shape.int8K : 0;
    if (!llvm::is_contained(shapes, shape))
      shapes.push_back(shape);
  }
  return shapes;
}

} // namespace hlx
