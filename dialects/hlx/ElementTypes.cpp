#include "dialects/hlx/ElementTypes.h"

#include "mlir/IR/BuiltinTypes.h"
#include "runtime/tensor/HostTensor.h"

namespace hlx {

plan::ElementType hostElement(mlir::Type type) {
  using enum plan::ElementType;
  if (isa<mlir::FloatType>(type))
    return type.isF32() ? F32 : type.isF16() ? F16 : type.isBF16() ? BF16 : type.isF64() ? F64 : F8_E4M3;
  bool isUnsigned = type.isUnsignedInteger();
  switch (type.getIntOrFloatBitWidth()) {
  case 1:
    return Bool;
  case 8:
    return isUnsigned ? U8 : I8;
  case 16:
    return isUnsigned ? U16 : I16;
  case 32:
    return isUnsigned ? U32 : I32;
  default:
    return isUnsigned ? U64 : I64;
  }
}

mlir::Type storedElement(plan::ElementType type, mlir::MLIRContext *context) {
  if (isBlockType(type))
    return mlir::IntegerType::get(context, 8);
  switch (type) {
  case plan::ElementType::F32:
    return mlir::Float32Type::get(context);
  case plan::ElementType::F16:
    return mlir::Float16Type::get(context);
  case plan::ElementType::BF16:
    return mlir::BFloat16Type::get(context);
  case plan::ElementType::F8_E4M3:
    return mlir::Float8E4M3FNType::get(context);
  case plan::ElementType::I32:
    return mlir::IntegerType::get(context, 32);
  default:
    llvm_unreachable("a device does not store this type");
  }
}

} // namespace hlx
