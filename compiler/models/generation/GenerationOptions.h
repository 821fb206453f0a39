#pragma once

#include "mlir/IR/BuiltinTypes.h"

namespace hlx {

/// How a KV cache or a frozen weight is kept in memory. FP8 is E4M3.
enum class StorageType { F32, F16, Fp8 };

inline mlir::Type storageElement(StorageType type, mlir::MLIRContext *context) {
  if (type == StorageType::Fp8)
    return mlir::Float8E4M3FNType::get(context);
  return type == StorageType::F16 ? mlir::Type(mlir::Float16Type::get(context)) : mlir::Float32Type::get(context);
}

struct GenerationOptions {
  /// Whether a causal model gets the entries of GenerateProtocol.h.
  bool enabled = true;
  StorageType cache = StorageType::F32;
};

} // namespace hlx
