#include "compiler/backend/target/DeviceProfile.h"

#include "compiler/backend/target/profiles/Amd.h"
#include "compiler/backend/target/profiles/Intel.h"
#include "compiler/backend/target/profiles/Nvidia.h"
#include "compiler/backend/target/profiles/Others.h"

namespace hlx {
namespace {

constexpr const DeviceProfile *kProfiles[] = {&kHopper, &kGeforce, &kRdna2,           &kRdna3, &kRdna4,
                                              &kArcA,   &kArcB,    &kIntelIntegrated, &kApple, &kGeneric};

} // namespace

bool DeviceProfile::runs(Target target) const {
  Engine needed = target == Target::Portable  ? Engine::Registers
                  : target == Target::Coopmat ? Engine::SubgroupMatrices
                                              : Engine::TensorAddressing;
  return llvm::any_of(matmulCandidates, [&](const MatmulCandidate &one) { return one.tile.engine == needed; });
}

const DeviceProfile &defaultProfile() { return kHopper; }

ArrayRef<const DeviceProfile *> allProfiles() { return kProfiles; }

const DeviceProfile *findProfile(StringRef name) {
  const auto *found = llvm::find_if(kProfiles, [&](const DeviceProfile *profile) { return name == profile->name; });
  return found == std::end(kProfiles) ? nullptr : *found;
}

SmallVector<MatrixShape> matrixShapesFor(const DeviceProfile &profile, Target target) {
  if (target == Target::Portable)
    return {};
  return SmallVector<MatrixShape>(target == Target::Coopmat
                                      ? ArrayRef(profile.matrixShapes.data(), profile.matrixShapes.size())
                                      : ArrayRef(profile.matrixShapes.front()));
}

} // namespace hlx
