#include "compiler/driver/Compile.h"
#include "compiler/ir/Stacks.h"
#include "compiler/weights/EncodeWeights.h"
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
  explicit Assembler(const Model &model) : model(model) {}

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
    bool isWeight = buffer.isWeight();
    Type element = buffer.getTensorType().getElementType();
    plan::TensorT &tensor = addTensor(buffer.getSymName(), buffer.getUserName(), *role,
                                      hostElement(isWeight ? element : buffer.getDeclared().value_or(element)),
                                      buffer.getTensorType().getShape());
    tensor.index_limit = buffer.getIndexLimit().value_or(0);
    tensor.index_minimum = buffer.getIndexMinimum();
    tensor.encoding = buffer.getEncoding().value_or("");
    if (!isWeight)
      return {};
    HLX_ASSIGN(std::optional<HostTensor> given, findValues(model.weights, buffer));
    return addValues(buffer, tensor, given);
  }

  /// Checkpoints and gradients get the names that the model's files have.
  Status addSlices(BufferOp stack, plan::Role role) {
    std::vector<std::string> names = storedNames(stack);
    for (size_t index = 0; index < names.size(); ++index) {
      plan::TensorT &tensor = addTensor(names[index], names[index], role, ElementType::F32, storedShape(stack));
      slicesByStack[stack.getSymName()].push_back(indices.at(names[index]));
      if (stack.isWeight())
        HLX_TRY(addValues(stack, tensor, findStored(model.weights, stack, names[index], index)));
    }
    return {};
  }

  Status addValues(BufferOp buffer, plan::TensorT &tensor, const std::optional<HostTensor> &given) {
    if (auto scales = scalesBySymbol.find(buffer.getSymName()); scales != scalesBySymbol.end()) {
      tensor.data = plan.writer.addBlob(scales->second.data);
      return {};
    }
    if (!given) {
      if (!buffer.getInitMean() && !buffer.getInitStddev())
        return Status::error("the model gives no values for its weight ", inQuotes(tensor.name));
      tensor.initializer = std::make_unique<plan::InitializerT>();
      tensor.initializer->mean = float(buffer.getInitMean().value_or(0));
      tensor.initializer->stddev = float(buffer.getInitStddev().value_or(0));
      return {};
    }
    const HostTensor &values = *given;
    if (buffer.getEncoding()) {
      HLX_ASSIGN(EncodedWeight encoded, encodeValues(buffer, values));
      if (encoded.scales)
        scalesBySymbol[*buffer.getScales()] = *encoded.scales;
      tensor.data = plan.writer.addBlob(encoded.stored.data);
      return {};
    }
    // A frozen weight that came in 16 bits gains nothing from being widened in the file.
    if (tensor.role == plan::Role::Frozen && tensor.type == ElementType::F32 &&
        (values.type == ElementType::F16 || values.type == ElementType::BF16))
      tensor.type = values.type;
    HLX_ASSIGN(HostTensor stored, values.convertedTo(tensor.type));
    tensor.data = plan.writer.addBlob(stored.data);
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
  /// Each tensor's place in the table, by symbol.
  llvm::StringMap<uint32_t> indices;
  /// The same for the slices of a stack, which has no place of its own.
  llvm::StringMap<std::vector<uint32_t>> slicesByStack;
  /// Made together with their weight, whose buffer comes before theirs.
  llvm::StringMap<HostTensor> scalesBySymbol;
};

} // namespace

Result<AssembledPlan> assemblePlan(const Model &model, plan::Loss loss, std::vector<TargetBuild> &builds) {
  return Assembler(model).assemble(loss, builds);
}

} // namespace hlx
