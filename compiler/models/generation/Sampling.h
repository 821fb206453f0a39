#pragma once

#include "compiler/ir/ModuleEditor.h"
#include "runtime/plan/GenerateProtocol.h"

namespace hlx {

/// The buffers through which a model's own entries meet the samplers.
struct SamplerBuffers {
  BufferOp cursor, logits;
};

/// Adds the sampling entries of GenerateProtocol.h and their buffers.
SamplerBuffers addSamplers(ModuleEditor &editor, MLIRContext &context, int64_t vocabulary, int64_t contextLength,
                           int64_t slots = 1);

/// `[slots, 1]`
inline Value cursorField(Builder &b, Value cursor, generate::CursorField field) { return b.slice(cursor, 1, field, 1); }

} // namespace hlx
