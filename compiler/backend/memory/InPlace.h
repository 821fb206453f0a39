// When a kernel's result may take the place of a tensor that is already in memory.
#pragma once

#include "compiler/backend/memory/Storage.h"

namespace hlx {

/// Whether a kernel may write a result over one of its operands: each thread reads an element before it writes it,
/// and no other thread reads that element.
bool mayOverwrite(KernelOp kernel, mlir::OpOperand &operand, Value result);

/// The writes whose value no kernel can store straight into the buffer: it is in another buffer already, or the
/// buffer's old value is still needed when it is computed.
SmallVector<WriteOp> writesThatNeedCopies(EntryOp entry, const BlockTable &table);

} // namespace hlx
