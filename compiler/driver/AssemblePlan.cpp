#include "compiler/driver/Compile.h"
#include "compiler/driver/WeightBlobs.h"
#include "compiler/ir/Stacks.h"
#include "compiler/weights/StoredValues.h"
#include "dialects/hlx/ElementTypes.h"
#include "runtime/plan/StoredWeights.h"
#include "runtime/support/Text.h"

namespace hlx {
namespace {

/// Nothing for a buffer that the host cannot name.
std::optional<plan::Role> planRoleOf(Role role) {
  switch (role) {
  case Role::Input:
    return plan::Role::Input;
  case Role::Output:
    return plan::Role::Output;
  case Role::Parameter:
    return plan::Role::Parameter;
  case Role::Frozen:
    return plan::Role::Frozen;
  case Role::Gradient:
    return plan::Role::Gradient;
  case Role::Optimizer:
    return plan::Role::Optimizer;
  case Role::State:
    return plan::Role::State;
  case Role::Penalty:
  case Role::Internal:
    break;
  }
  return std::nullopt;
}

/// An encoded stack and its scales stay whole. So does one whose slices would not be aligned in 16 bits.
bool isStoredInSlices(BufferOp buffer) {
  return isStack(buffer) && !buffer.getEncoding() && !buffer.getUserName().ends_with(kScaleSuffix) &&
         (buffer.getRole() != Role::Frozen || elementCount(storedShape(buffer)) % 2 == 0);
}

class Assembler {
public:
  Assembler(const Model &model, bool sharesWeights) : model(model), blobs(model, plan.writer, sharesWeights) {}

  Result<AssembledPlan> assemble(plan::Loss loss, std::vector<TargetBuild> &builds) {
    plan.table.model_name = model.name;
    plan.table.compiler_version = HLX_VERSION;
    plan.table.loss = loss;
    plan.table.causal = model.causal;
    plan.table.class_names = model.classNames;
    plan.table.training = std::make_unique<plan::TrainingDefaultsT>(model.training);
    addTokenizer();
    for (BufferOp buffer : model.module.get().getOps<BufferOp>())
      HLX_TRY(addBuffer(buffer));
    linkScales();
    plan.table.shared_weights = blobs.describeWeightsFile();
    for (TargetBuild &build : builds)
      addProgram(build.compiled);
    return std::move(plan);
  }

private:
  void addTokenizer() {
    if (model.tokenizer.bytes.empty())
      return;
    plan.table.tokenizer = std::make_unique<plan::TokenizerT>();
    plan.table.tokenizer->json = plan.writer.addBlob(model.tokenizer);
    plan.table.tokenizer->config = model.tokenizerConfig;
    plan.table.tokenizer->begin_token = model.beginToken;
    plan.table.tokenizer->end_tokens = model.endTokens;
  }

  plan::TensorT &addTensor(StringRef symbol, StringRef name, plan::Role role, ElementType type,
                           ArrayRef<int64_t> shape) {
    indices[symbol] = plan.table.tensors.size();
    plan::TensorT &tensor = *plan.table.tensors.emplace_back(std::make_unique<plan::TensorT>());
    tensor.name = name.str();
    tensor.role = role;
    tensor.type = type;
    tensor.shape = shape.vec();
    return tensor;
  }

  Status addBuffer(BufferOp buffer) {
    std::optional<plan::Role> role = planRoleOf(buffer.getRole());
    if (!role)
      return {};
    if (isStoredInSlices(buffer))
      return addSlices(buffer, *role);
    Type element = buffer.getTensorType().getElementType();
    ElementType type = buffer.getEncoding() ? findEncoding(*buffer.getEncoding())->storedType
                       : buffer.isWeight()  ? hostElement(element)
                                            : hostElement(buffer.getDeclared().value_or(element));
    plan::TensorT &tensor = addTensor(buffer.getSymName(), buffer.getUserName(), *role, type, decodedShape(buffer));
    tensor.index_limit = buffer.getIndexLimit().value_or(0);
    tensor.index_minimum = buffer.getIndexMinimum();
    tensor.encoding = buffer.getEncoding().value_or("");
    return buffer.isWeight() ? blobs.attach(buffer, tensor) : Status();
  }

  /// Checkpoints and gradients get the names that the model's files have.
  Status addSlices(BufferOp stack, plan::Role role) {
    std::vector<std::string> names = storedNames(stack);
    for (size_t index = 0; index < names.size(); ++index) {
      plan::TensorT &tensor = addTensor(names[index], names[index], role, ElementType::F32, storedShape(stack));
      slicesByStack[stack.getSymName()].push_back(indices.at(names[index]));
      if (stack.isWeight())
        HLX_TRY(blobs.attach(stack, tensor, index));
    }
    return {};
  }

  void linkScales() {
    for (BufferOp buffer : model.module.get().getOps<BufferOp>())
      if (buffer.getScales())
        plan.table.tensors[indices.at(buffer.getSymName())]->scales = int32_t(indices.at(*buffer.getScales()));
  }

  void addProgram(CompiledProgram &compiled) {
    plan::ProgramT &program =
        *plan.table.programs.emplace_back(std::make_unique<plan::ProgramT>(std::move(compiled.program)));
    for (PlacedTensor &placed : compiled.tensors) {
      if (placed.constant && !indices.contains(placed.symbol))
        addTensor(placed.symbol, placed.symbol, plan::Role::Constant, placed.constant->type, placed.constant->shape)
            .data = plan.writer.addBlob(placed.constant->data);
      if (auto index = indices.find(placed.symbol); index != indices.end()) {
        placed.placement.tensor = index->second;
        program.placements.push_back(std::make_unique<plan::PlacementT>(placed.placement));
      }
      for (uint32_t slice : slicesByStack.lookup(placed.symbol)) {
        placed.placement.tensor = slice;
        program.placements.push_back(std::make_unique<plan::PlacementT>(placed.placement));
        placed.placement.offset += elementCount(plan.table.tensors[slice]->shape) * elementBytes(placed.placement.type);
      }
    }
  }

  const Model &model;
  AssembledPlan plan;
  WeightBlobs blobs;
  /// Each tensor's place in the table, by symbol.
  llvm::StringMap<uint32_t> indices;
  /// The same for the slices of a stack, which has no place of its own.
  llvm::StringMap<std::vector<uint32_t>> slicesByStack;
};

} // namespace

Result<AssembledPlan> assemblePlan(const Model &model, plan::Loss loss, std::vector<TargetBuild> &builds,
                                   bool sharesWeights) {
  return Assembler(model, sharesWeights).assemble(loss, builds);
}

} // namespace hlx
