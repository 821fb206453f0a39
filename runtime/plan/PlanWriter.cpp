#include "runtime/plan/PlanWriter.h"

#include "runtime/plan/PlanHeader.h"
#include "runtime/plan/PlanVerifier.h"

#include <map>

namespace hlx {
namespace {

/// The generated `Plan::Pack`, except that a module that several programs have is stored once.
class TablePacker {
public:
  std::vector<uint8_t> pack(const plan::PlanT &plan) {
    auto tensors = packEach(plan.tensors);
    auto programs = packEach(plan.programs);
    auto modelName = builder.CreateString(plan.model_name), version = builder.CreateString(plan.compiler_version);
    auto training = plan.training ? packOne(*plan.training) : 0;
    auto tokenizer = plan.tokenizer ? packOne(*plan.tokenizer) : 0;
    builder.Finish(
        plan::CreatePlan(builder, modelName, version, plan.loss, plan.causal, tensors, programs, training, tokenizer));
    return {builder.GetBufferPointer(), builder.GetBufferPointer() + builder.GetSize()};
  }

private:
  template <typename Object>
  using Packed = flatbuffers::Offset<typename Object::TableType>;

  template <typename Object>
  Packed<Object> packOne(const Object &object) {
    return Object::TableType::Pack(builder, &object);
  }

  Packed<plan::ModuleT> packOne(const plan::ModuleT &module) {
    auto [known, isNew] = modules.try_emplace(module.spirv);
    if (isNew)
      known->second = plan::Module::Pack(builder, &module);
    return known->second;
  }

  Packed<plan::ProgramT> packOne(const plan::ProgramT &program) {
    auto target = builder.CreateString(program.target);
    auto shapes = program.matrix_shapes.empty() ? 0 : builder.CreateVectorOfStructs(program.matrix_shapes);
    auto arenas = builder.CreateVector(program.arenas);
    auto placements = packEach(program.placements);
    auto ownModules = packEach(program.modules);
    auto entries = packEach(program.entries);
    return plan::CreateProgram(builder, target, program.features, shapes, program.max_shared_bytes,
                               program.max_workgroup_size, program.initial_loss_scale, arenas, placements, ownModules,
                               entries);
  }

  template <typename Object>
  flatbuffers::Offset<flatbuffers::Vector<Packed<Object>>> packEach(const std::vector<std::unique_ptr<Object>> &list) {
    return builder.CreateVector<Packed<Object>>(list.size(), [&](size_t index) { return packOne(*list[index]); });
  }

  flatbuffers::FlatBufferBuilder builder;
  std::map<std::vector<uint32_t>, Packed<plan::ModuleT>> modules;
};

} // namespace

std::unique_ptr<plan::BlobT> PlanWriter::addBlob(SharedBytes bytes) {
  auto blob = std::make_unique<plan::BlobT>();
  blob->offset = dataBytes;
  blob->size = bytes.bytes.size();
  blob->checksum = checksum(bytes.bytes);
  dataBytes += alignUp(blob->size, kPlanAlignment);
  blobs.push_back(std::move(bytes));
  return blob;
}

Status PlanWriter::emit(const plan::PlanT &plan, const std::function<Status(std::span<const std::byte>)> &sink) const {
  std::vector<uint8_t> tableStorage = TablePacker().pack(plan);
  tableStorage.resize(alignUp(tableStorage.size(), kPlanAlignment));
  std::span<const std::byte> table = std::as_bytes(std::span(tableStorage));
  if (Status status = verifyPlanTable(table, dataBytes); !status.ok())
    return Status::error("the plan is not valid: ", status.message());

  PlanHeader header{.tableBytes = table.size(), .dataBytes = dataBytes, .tableChecksum = checksum(table)};
  header.headerChecksum = header.computeChecksum();
  HLX_TRY(sink(std::as_bytes(std::span(&header, 1))));
  HLX_TRY(sink(table));
  constexpr std::array<std::byte, kPlanAlignment> kPadding = {};
  for (const SharedBytes &blob : blobs) {
    HLX_TRY(sink(blob.bytes));
    HLX_TRY(sink(std::span(kPadding).first(alignUp(blob.bytes.size(), kPlanAlignment) - blob.bytes.size())));
  }
  return {};
}

Status PlanWriter::write(const std::string &path, const plan::PlanT &plan) const {
  HLX_ASSIGN(AtomicFile file, AtomicFile::create(path));
  HLX_TRY(emit(plan, [&](std::span<const std::byte> bytes) { return file.write(bytes); }));
  return file.commit();
}

Result<SharedBytes> PlanWriter::serialize(const plan::PlanT &plan) const {
  std::vector<std::byte> contents;
  HLX_TRY(emit(plan, [&](std::span<const std::byte> bytes) {
    contents.insert(contents.end(), bytes.begin(), bytes.end());
    return Status();
  }));
  return SharedBytes::adopt(std::move(contents));
}

} // namespace hlx
