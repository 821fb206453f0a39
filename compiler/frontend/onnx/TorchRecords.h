// What PyTorch's dynamo exporter records beside a graph: the model's parameters, and the call that each node came from.
// ONNX says what a node computes; only these records say how PyTorch differentiates it.
#pragma once

#include "compiler/frontend/onnx/Graph.h"

namespace hlx::importer {

/// Parses `%y : [num_users=1] = call_function[target=torch.ops.aten.mul.Tensor](args = (%x, 2), kwargs = {})`. Other
/// text gives an empty call.
TorchCall parseTorchCall(std::string_view text);

/// Parses the lines such as `p_head_weight: PARAMETER target='head.weight'`, by the names before their colons.
std::map<std::string, StoredTensor> parseSignature(std::string_view text);

/// Fills in `Node::torchInputs` for the main graph. The exporter's optimizer drops calls that change no value and
/// merges equal tensors, so a node's inputs need not have the names of its call's arguments.
void matchTorchInputs(OnnxModel &model);

/// Some versions of the exporter write every batch norm in inference mode, and only its call shows that it trains.
void restoreTrainingMode(Graph &graph);

/// Whether `Node::torchInputs` or `TorchCall::name` names the result of `detach()`.
bool isDetachName(std::string_view name);

} // namespace hlx::importer
