#include "dialects/hlx/Formulas.h"
#include "dialects/hlx/Ops.h"

#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/TypeUtilities.h"

#include "dialects/hlx/Dialect.cpp.inc"
#include "dialects/hlx/Enums.cpp.inc"

#define GET_OP_CLASSES
#include "dialects/hlx/Ops.cpp.inc"

void hlx::HlxDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "dialects/hlx/Ops.cpp.inc"
      >();
}
