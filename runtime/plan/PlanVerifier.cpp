#include "runtime/plan/PlanVerifier.h"

#include "runtime/plan/PlanFile.h"
#include "runtime/plan/PlanHeader.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/support/Text.h"
#include "runtime/tensor/Encodings.h"

#include <cmath>
#include <set>

namespace hlx {
namespace {

using plan::Role;

/// More than any device has, and small enough that sums of sizes cannot overflow.
constexpr uint64_t kLargestArena = uint64_t(1) << 46;
constexpr uint32_t kMostArenas = 1 << 16;
constexpr uint32_t kSpirvMagic = 0x07230203;
constexpr uint32_t kSpirvHeaderWords = 5;

bool liesWithin(uint64_t offset, uint64_t size, uint64_t total) { return offset <= total && size <= total - offset; }

/// Says which part of the plan a failure is in.
Status within(std::string_view kind, const flatbuffers::String *name, const Status &status) {
  return status.ok() ? status : Status::error(kind, " ", inQuotes(name->string_view()), ": ", status.message());
}

Status verifyBlob(const plan::Plan &plan, const plan::Blob &blob, uint64_t dataBytes) {
  if (blob.is_shared() && !plan.shared_weights())
    return Status::error("its data lies in a weights file that the plan does not name");
  if (blob.offset() % kPlanAlignment ||
      !liesWithin(blob.offset(), blob.size(), blob.is_shared() ? plan.shared_weights()->data_bytes() : dataBytes))
    return Status::error("its data lies outside the file");
  return {};
}

/// The host indexes these tensors by slot.
Status verifyProtocolTensor(const plan::Tensor &tensor) {
  struct Expected {
    Role role;
    std::string_view name;
    ElementType type;
    int64_t size;
  };
  constexpr Expected kTensors[] = {
      {Role::Input, step::kSettings, ElementType::F32, step::SettingCount},
      {Role::Input, step::kRandomKey, ElementType::I32, step::RandomKeySlotCount},
      {Role::Optimizer, step::kOptimizer, ElementType::F32, step::OptimizerSlotCount},
      {Role::Output, step::kLoss, ElementType::F32, 1},
      {Role::Output, step::kReport, ElementType::F32, step::ReportSlotCount},
  };
  for (const Expected &expected : kTensors)
    if (tensor.role() == expected.role && nameOf(tensor) == expected.name &&
        (tensor.type() != expected.type || elementCount(shapeOf(tensor)) != expected.size))
      return Status::error("it must hold ", expected.size, " values of type ", typeName(expected.type));
  return {};
}

Status verifyEncoding(const plan::Plan &plan, const plan::Tensor &tensor) {
  if (!tensor.encoding())
    return {};
  const WeightEncoding *encoding = findEncoding(tensor.encoding()->string_view());
  if (!encoding)
    return Status::error("its encoding ", inQuotes(tensor.encoding()->string_view()), " needs a newer HLX");
  bool hasScales = tensor.scales() >= 0 && uint32_t(tensor.scales()) < plan.tensors()->size() &&
                   plan.tensors()->Get(tensor.scales())->role() == Role::Frozen;
  if (tensor.role() != Role::Frozen || tensor.type() != encoding->storedType ||
      (encoding->hasChannelScales ? !hasScales : tensor.scales() >= 0))
    return Status::error("its role, type or scales do not fit its encoding");
  return {};
}

Status verifyTensor(const plan::Plan &plan, const plan::Tensor &tensor, uint64_t dataBytes) {
  if (tensor.role() > Role::MAX || tensor.type() > ElementType::MAX)
    return Status::error("its role or type is unknown");
  if (isBlockType(tensor.type()) && !tensor.encoding())
    return Status::error("only an encoded weight has a block type");
  std::optional<uint64_t> bytes = checkedBytes(shapeOf(tensor), tensor.type());
  if (!bytes || *bytes > kLargestArena)
    return Status::error("its shape is negative, too large or not whole blocks");
  if (int(tensor.data() != nullptr) + int(tensor.initializer() != nullptr) != int(hasStoredValue(tensor.role())))
    return Status::error("a weight or constant has either data or an initializer, and other tensors have neither");
  if (const plan::Blob *data = tensor.data()) {
    HLX_TRY(verifyBlob(plan, *data, dataBytes));
    if (data->size() != *bytes)
      return Status::error("its data has ", data->size(), " bytes, but its shape needs ", *bytes);
  }
  if (const plan::Initializer *draw = tensor.initializer(); draw && !std::isfinite(draw->mean() + draw->stddev()))
    return Status::error("its initializer is not finite");
  return verifyProtocolTensor(tensor);
}

Status verifyRange(const plan::Program &program, uint32_t arena, uint64_t offset, uint64_t size) {
  if (arena >= program.arenas()->size() || !liesWithin(offset, size, program.arenas()->Get(arena)))
    return Status::error(size, " bytes at offset ", offset, " lie outside arena ", arena);
  return {};
}

Status verifyPlacement(const plan::Program &program, const plan::Placement &placement, const plan::Tensor &tensor) {
  ElementType type = placement.type();
  bool isDeviceType =
      isFloatType(type) ? type != ElementType::F64 : type == ElementType::I32 || type == ElementType::Bool;
  bool hasBlocks = isBlockType(type) || isBlockType(tensor.type());
  if (!isDeviceType || isFloatType(type) != isFloatType(tensor.type()) || (hasBlocks && type != tensor.type()))
    return Status::error("it cannot be stored as the type that its placement names");
  bool isTrainingState = tensor.role() == Role::Gradient || tensor.role() == Role::Optimizer;
  bool isProtocol =
      nameOf(tensor) == step::kSettings || nameOf(tensor) == step::kLoss || nameOf(tensor) == step::kReport;
  bool isFloat8Moment =
      tensor.role() == Role::Optimizer && tensor.type() == ElementType::F8_E4M3 && type == tensor.type();
  if ((isTrainingState || isProtocol) && isFloatType(type) && type != ElementType::F32 && !isFloat8Moment)
    return Status::error("it must be stored as F32");
  if (placement.offset() % 4)
    return Status::error("its offset is not a multiple of 4");
  return verifyRange(program, placement.arena(), placement.offset(), placedBytes(tensor, placement));
}

Status verifyDispatch(const plan::Program &program, const plan::Dispatch &dispatch) {
  int64_t shapeCount = program.matrix_shapes() ? program.matrix_shapes()->size() : 0;
  if (dispatch.variants()->empty())
    return Status::error("it has no variant");
  for (const plan::Variant *variant : *dispatch.variants()) {
    if (variant->module_() >= program.modules()->size())
      return Status::error("module ", variant->module_(), " does not exist");
    if (variant->matrix_shape() < -1 || variant->matrix_shape() >= shapeCount)
      return Status::error("matrix shape ", variant->matrix_shape(), " does not exist");
    if (variant->grid()->size() != 3)
      return Status::error("its grid does not have three axes");
    if (variant->subgroup_size() && !std::has_single_bit(variant->subgroup_size()))
      return Status::error("its subgroup size is not a power of two");
  }
  for (const plan::Binding *binding : *dispatch.bindings())
    HLX_TRY(verifyRange(program, binding->arena(), binding->offset(), binding->size()));
  return {};
}

Status verifyProgram(const plan::Plan &plan, const plan::Program &program) {
  if (program.arenas()->size() > kMostArenas || std::any_of(program.arenas()->begin(), program.arenas()->end(),
                                                            [](uint64_t size) { return size > kLargestArena; }))
    return Status::error("its arenas are too many or too large");
  if (!std::isfinite(program.initial_loss_scale()) || program.initial_loss_scale() <= 0)
    return Status::error("its loss scale is not a positive number");
  if (program.int8_depths() &&
      (!program.matrix_shapes() || program.matrix_shapes()->size() != program.int8_depths()->size()))
    return Status::error("it does not have an 8-bit depth for each matrix shape");
  for (const plan::Module *module : *program.modules())
    if (module->spirv()->size() < kSpirvHeaderWords || module->spirv()->Get(0) != kSpirvMagic)
      return Status::error("a module is not SPIR-V");

  std::set<uint32_t> placed;
  for (const plan::Placement *placement : *program.placements()) {
    if (placement->tensor() >= plan.tensors()->size() || !placed.insert(placement->tensor()).second)
      return Status::error("tensor ", placement->tensor(), " does not exist or is placed twice");
    const plan::Tensor &tensor = *plan.tensors()->Get(placement->tensor());
    HLX_TRY(within("tensor", tensor.name(), verifyPlacement(program, *placement, tensor)));
  }

  std::set<std::string_view> names;
  for (const plan::Entry *entry : *program.entries()) {
    if (!names.insert(entry->name()->string_view()).second)
      return Status::error("two entries are named ", inQuotes(entry->name()->string_view()));
    for (const plan::Dispatch *dispatch : *entry->dispatches())
      HLX_TRY(within("dispatch", dispatch->name(), verifyDispatch(program, *dispatch)));
  }
  return {};
}

/// FlatBuffers' verifier aligns only the length in front of a vector, not its elements.
bool hasAlignedVectors(const plan::Plan &plan) {
  auto isAligned = [](const auto *vector) {
    return vector->empty() || reinterpret_cast<uintptr_t>(vector->Data()) % sizeof(uint64_t) == 0;
  };
  bool aligned = true;
  for (const plan::Tensor *tensor : *plan.tensors())
    aligned &= isAligned(tensor->shape());
  for (const plan::Program *program : *plan.programs()) {
    aligned &= isAligned(program->arenas());
    for (const plan::Entry *entry : *program->entries())
      for (const plan::Dispatch *dispatch : *entry->dispatches())
        aligned &= isAligned(dispatch->bindings());
  }
  return aligned;
}

} // namespace

Status verifyPlanTable(std::span<const std::byte> table, uint64_t dataBytes) {
  if (table.size() >= FLATBUFFERS_MAX_BUFFER_SIZE)
    return Status::error("its table passes 2 GiB");
  flatbuffers::Verifier::Options options;
  options.max_tables = table.size();
  flatbuffers::Verifier structure(reinterpret_cast<const uint8_t *>(table.data()), table.size(), options);
  if (!plan::VerifyPlanBuffer(structure) || !hasAlignedVectors(*plan::GetPlan(table.data())))
    return Status::error("its table is malformed");

  const plan::Plan &plan = *plan::GetPlan(table.data());
  const plan::TrainingDefaults *training = plan.training();
  if (plan.loss() > plan::Loss::MAX ||
      (training && (training->optimizer() > plan::OptimizerKind::MAX || training->schedule() > plan::Schedule::MAX)))
    return Status::error("its loss, optimizer or schedule is unknown");
  if (plan.tokenizer())
    HLX_TRY(verifyBlob(plan, *plan.tokenizer()->json(), dataBytes));

  std::set<std::pair<Role, std::string_view>> names;
  for (const plan::Tensor *tensor : *plan.tensors()) {
    HLX_TRY(within("tensor", tensor->name(), verifyTensor(plan, *tensor, dataBytes)));
    HLX_TRY(within("tensor", tensor->name(), verifyEncoding(plan, *tensor)));
    if (!names.emplace(tensor->role(), nameOf(*tensor)).second)
      return Status::error("two tensors of one role are named ", inQuotes(nameOf(*tensor)));
  }
  if (plan.programs()->empty())
    return Status::error("it has no program");
  for (const plan::Program *program : *plan.programs())
    HLX_TRY(within("program", program->target(), verifyProgram(plan, *program)));
  return {};
}

} // namespace hlx
