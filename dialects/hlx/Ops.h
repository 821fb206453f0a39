#pragma once

#include "dialects/hlx/Functions.h"
#include "dialects/hlx/Traits.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "dialects/hlx/Dialect.h.inc"
#include "dialects/hlx/Enums.h.inc"
#include "dialects/hlx/Interfaces.h.inc"

#define GET_OP_CLASSES
#include "dialects/hlx/Ops.h.inc"

namespace hlx {

using llvm::ArrayRef;
using llvm::cast;
using llvm::DenseMap;
using llvm::DenseSet;
using llvm::dyn_cast;
using llvm::failed;
using llvm::failure;
using llvm::FailureOr;
using llvm::isa;
using llvm::LogicalResult;
using llvm::SmallVector;
using llvm::StringRef;
using llvm::succeeded;
using llvm::success;
using mlir::Location;
using mlir::MLIRContext;
using mlir::ModuleOp;
using mlir::Operation;
using mlir::RankedTensorType;
using mlir::Type;
using mlir::Value;
using mlir::ValueRange;

using Dims = SmallVector<int64_t, 6>;

inline RankedTensorType typeOf(Value value) { return cast<RankedTensorType>(value.getType()); }
inline ArrayRef<int64_t> shapeOf(Value value) { return typeOf(value).getShape(); }
inline int64_t rankOf(Value value) { return typeOf(value).getRank(); }
inline int64_t sizeOf(Value value) { return typeOf(value).getNumElements(); }
inline Type elementOf(Value value) { return typeOf(value).getElementType(); }
inline bool isFloat(Value value) { return isa<mlir::FloatType>(elementOf(value)); }
inline bool isInt(Value value) { return elementOf(value).isInteger(32); }
inline bool isBool(Value value) { return elementOf(value).isInteger(1); }

inline int64_t product(ArrayRef<int64_t> dims) { return mlir::ShapedType::getNumElements(dims); }

// Interfaces.td says what each of these means.
inline bool isElementwise(Operation *op) { return op->hasTrait<trait::Elementwise>(); }
inline bool isComposite(Operation *op) { return op->hasTrait<trait::Composite>(); }
inline bool isView(Operation *op) { return isa<ViewOpInterface>(op); }

} // namespace hlx
