#include "compiler/backend/program/Variants.h"

#include "compiler/backend/codegen/Generators.h"

namespace hlx {
namespace {

template <typename Element>
SmallVector<Element> listOf(Operation *op, StringRef name) {
  SmallVector<Element> elements;
  if (auto list = op->getAttrOfType<mlir::ArrayAttr>(name))
    for (mlir::Attribute element : list)
      if (auto typed = dyn_cast<Element>(element))
        elements.push_back(typed);
  return elements;
}

bool useSameMemory(const KernelCode &first, const KernelCode &second) {
  return first.scratchBytes == second.scratchBytes &&
         std::ranges::equal(first.dispatches, second.dispatches, {}, &DispatchCode::slots, &DispatchCode::slots);
}

} // namespace

ProgramDevices::ProgramDevices(ModuleOp module, DeviceAttr own, plan::ProgramT &program) : devices{own} {
  devices.append(listOf<DeviceAttr>(module, DeviceAttr::kOthersName));
  for (DeviceAttr device : devices) {
    program.profiles.push_back(device.getProfile().str());
    for (MatrixShapeAttr shape : device.getShapes())
      if (!llvm::is_contained(shapes, shape)) {
        shapes.push_back(shape);
        program.matrix_shapes.emplace_back(shape.getM(), shape.getN(), shape.getK(), shape.getSubgroup());
        if (shape.getInt8K() > 0)
          program.int8_depths.push_back(shape.getInt8K());
      }
  }
}

void ProgramDevices::relabel(KernelCode &code, DeviceAttr device, uint32_t profiles) const {
  for (DispatchCode &dispatch : code.dispatches)
    for (plan::VariantT &variant : dispatch.variants) {
      variant.profiles = profiles;
      if (variant.matrix_shape >= 0)
        variant.matrix_shape = int32_t(llvm::find(shapes, device.getShape(variant.matrix_shape)) - shapes.begin());
    }
}

FailureOr<std::vector<KernelCode>> ProgramDevices::generateVariants(const KernelContext &own) const {
  FailureOr<KernelCode> ownCode = generateKernel(own);
  if (failed(ownCode))
    return failure();
  std::vector<KernelCode> codes;
  codes.push_back(std::move(*ownCode));
  for (VariantAttr variant : listOf<VariantAttr>(own.kernel, VariantAttr::kListName)) {
    uint32_t profiles = 0;
    for (auto [index, device] : llvm::enumerate(devices))
      if (llvm::is_contained(variant.getProfiles(), mlir::StringAttr::get(device.getContext(), device.getProfile())))
        profiles |= 1U << index;
    if (profiles == 0)
      return own.kernel.emitError("a variant names none of the module's devices");
    DeviceAttr device = devices[llvm::countr_zero(profiles)];
    FailureOr<KernelCode> code =
        generateKernel({own.kernel, own.layouts, device, own.maxGridAxis, variant.getConfig()});
    if (failed(code))
      return failure();
    if (!useSameMemory(*code, codes.front()))
      return own.kernel.emitError("a variant must have the dispatches and use the tensors of the kernel's config");
    relabel(*code, device, profiles);
    codes.push_back(std::move(*code));
  }
  return codes;
}

} // namespace hlx
