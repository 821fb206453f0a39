#include "dialects/hlx/KernelConfig.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "dialects/hlx/KernelConfigDialect.cpp.inc"
#include "dialects/hlx/KernelConfigEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "dialects/hlx/KernelConfig.cpp.inc"

namespace hlx {

void ConfigDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "dialects/hlx/KernelConfig.cpp.inc"
      >();
}

llvm::LogicalResult DeviceAttr::verify(llvm::function_ref<mlir::InFlightDiagnostic()> emitError,
                                       llvm::StringRef /*target*/, llvm::StringRef /*profile*/, int64_t /*sharedBytes*/,
                                       int64_t /*maxThreads*/, mlir::ArrayAttr matrixShapes) {
  for (mlir::Attribute element : matrixShapes) {
    auto shape = llvm::dyn_cast<MatrixShapeAttr>(element);
    if (!shape)
      return emitError() << "expected #hlx_config.matrix among the matrix shapes, not " << element;
    for (int64_t size : {shape.getM(), shape.getN(), shape.getK(), shape.getSubgroup()})
      if (size < 8 || size > 64 || !llvm::isPowerOf2_64(size))
        return emitError() << "the sizes of a matrix shape are 8, 16, 32 or 64, not " << size;
  }
  return llvm::success();
}

} // namespace hlx
