#pragma once

#include "compiler/ir/ModuleEditor.h"

namespace hlx {

/// The buffers through which a model's own entries meet the samplers.
struct SamplerBuffers {
  BufferOp cursor, logits;
};

/// Adds the sampling entries of GenerateProtocol.h and their buffers.
SamplerBuffers addSamplers(ModuleEditor &editor, MLIRContext &context, int64_t vocabulary, int64_t contextLength);

} // namespace hlx
