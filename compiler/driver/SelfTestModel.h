#pragma once

#include "compiler/ir/Model.h"

namespace hlx {

/// The model behind `hlx-run --self-test`, with the interpreter's answers. It has a kernel of each kind that depends on
/// a driver's matrices, subgroups or shared memory.
Model buildSelfTestModel(MLIRContext &context, bool withInt8Products = false);

} // namespace hlx
