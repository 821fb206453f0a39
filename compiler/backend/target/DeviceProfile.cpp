#include "compiler/backend/target/DeviceProfile.h"

#include "compiler/backend/target/profiles/Hopper.h"

namespace hlx {
namespace {

constexpr const DeviceProfile *kProfiles[] = {&kHopper};

/// A `coopmat` plan runs on all of these, whichever profile chose its tiles.
constexpr MatrixShape kKnownShapes[] = {
    {16, 16, 16, 32}, // NVIDIA and AMD
    {8, 16, 16, 16},  // Intel Xe2
    {8, 8, 16, 8},    // Intel Arc A
    {8, 8, 8, 8},     // lavapipe
};

} // namespace

const DeviceProfile &defaultProfile() { return kHopper; }

ArrayRef<const DeviceProfile *> allProfiles() { return kProfiles; }

const DeviceProfile *findProfile(StringRef name) {
  const auto *found = llvm::find_if(kProfiles, [&](const DeviceProfile *profile) { return name == profile->name; });
  return found == std::end(kProfiles) ? nullptr : *found;
}

SmallVector<MatrixShape> matrixShapesFor(const DeviceProfile &profile, Target target) {
  if (target == Target::Portable)
    return {};
  SmallVector<MatrixShape> shapes{profile.matrixShape};
  if (target == Target::Coopmat)
    llvm::copy_if(kKnownShapes, std::back_inserter(shapes),
                  [&](const MatrixShape &shape) { return shape != profile.matrixShape; });
  return shapes;
}

} // namespace hlx
