#include "compiler/models/layers/Branches.h"

namespace hlx::transformer {
namespace {

using Into = LayerBuilder::Into;
/// Multiplies rows by the weight of that name: one matrix, or that of each row's expert.
using Project = llvm::function_ref<Value(const std::string &name, Value rows, int64_t width, Into into)>;

Value applyMlp(LayerBuilder &layer, const Mlp &mlp, const WeightNames::Mlp &names, Value input, Project project) {
  Builder &b = layer.b;
  Value fused = names.gateUp.empty() ? Value() : project(names.gateUp, input, 2 * mlp.width, Into::Branch);
  auto widen = [&](const std::string &name, int64_t start) {
    return fused ? b.slice(fused, std::ssize(shapeOf(fused)) - 1, start, mlp.width)
                 : project(name, input, mlp.width, Into::Branch);
  };
  Value hidden = layer.activate(mlp.activation, widen(mlp.gated ? names.gate : names.up, 0));
  if (mlp.gated)
    hidden = b.mul(hidden, widen(names.up, mlp.width));
  return project(names.down, hidden, shapeOf(input).back(), Into::Residual);
}

Value applyDenseMlp(LayerBuilder &layer, const Mlp &mlp, const WeightNames::Mlp &names, Value input) {
  auto project = [&](const std::string &name, Value rows, int64_t width, Into into) {
    return layer.linear(layer.inLayer(name), rows, width, mlp.bias, into);
  };
  return applyMlp(layer, mlp, names, input, project);
}

} // namespace

Value buildBranch(LayerBuilder &layer, const Mlp &mlp, Value input) {
  return applyDenseMlp(layer, mlp, layer.config.names.mlp, input);
}

Value buildBranch(LayerBuilder &layer, const Experts &experts, Value input) {
  Builder &b = layer.b;
  const WeightNames &names = layer.config.names;
  Value tokens = b.reshape(input, {-1, layer.config.width});
  Routing routing = route(b, layer.linear(layer.inLayer(names.router), tokens, experts.count, false), experts);
  layer.balanceLoss.add(b, routing);

  Value mixed = mixExperts(b, tokens, routing, [&](Value routed, ExpertProduct product) {
    auto project = [&](const std::string &name, Value rows, int64_t width, Into into) {
      std::string tensor = layer.inLayer(name);
      StringRef path = tensor;
      path.consume_back(".weight");
      layer.enter(path);
      return product(rows, layer.matrix(tensor, {experts.count, width, shapeOf(rows).back()}, into));
    };
    return applyMlp(layer, experts.mlp, names.experts, routed, project);
  });
  mixed = b.reshape(mixed, shapeOf(input));
  if (experts.sharedWidth == 0)
    return mixed;
  Mlp shared = experts.mlp;
  shared.width = experts.sharedWidth;
  Value gate = b.unary(UnaryKind::Sigmoid, layer.linear(layer.inLayer(names.sharedExpertGate), input, 1, false));
  return b.add(mixed, b.mul(gate, applyDenseMlp(layer, shared, names.sharedExpert, input)));
}

} // namespace hlx::transformer
