// Nodes of old opsets, said in the terms that the handlers know. ONNX's own version converter changes the meaning of
// some, such as Hardmax and Resize.
#pragma once

#include "compiler/frontend/onnx/GraphImporter.h"

namespace hlx::importer {

struct Operator;

/// From this opset on, the handlers take nodes as they are.
inline constexpr int64_t kFirstCurrentOpset = 14;

/// The name of the operator that has taken the place of the node's.
StringRef currentOperatorName(const Node &node);

std::vector<Operand> importOldNode(GraphImporter &importer, const Operator &handler, Node node,
                                   std::vector<Operand> operands);

} // namespace hlx::importer
