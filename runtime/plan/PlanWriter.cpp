#include "runtime/plan/PlanWriter.h"

#include "runtime/plan/PlanVerifier.h"

#include <map>

namespace hlx {
namespace {

/// The generated `Plan::Pack`, except that a module that several programs have is stored once.
class TablePacker {
public:
  std::vector<std::byte> pack(const plan::PlanT &plan) {
    auto tensors = packEach(plan.tensors);
    auto programs = packEach(plan.programs);
    auto modelName = builder.CreateString(plan.model_name), version = builder.CreateString(plan.compiler_version);
    auto training = plan.training ? packOne(*plan.training) : 0;
    auto tokenizer = plan.tokenizer ? packOne(*plan.tokenizer) : 0;
    auto shared = plan.shared_weights ? packOne(*plan.shared_weights) : 0;
    auto classNames = plan.class_names.empty() ? 0 : builder.CreateVectorOfStrings(plan.class_names);
    builder.Finish(plan::CreatePlan(builder, modelName, version, plan.loss, plan.causal, tensors, programs, training,
                                    tokenizer, shared, classNames));
    std::span bytes = std::as_bytes(std::span(builder.GetBufferPointer(), builder.GetSize()));
    return {bytes.begin(), bytes.end()};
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
    auto profiles = program.profiles.empty() ? 0 : builder.CreateVectorOfStrings(program.profiles);
    auto int8Depths = program.int8_depths.empty() ? 0 : builder.CreateVector(program.int8_depths);
    return plan::CreateProgram(builder, target, program.features, shapes, program.max_shared_bytes,
                               program.max_workgroup_size, program.initial_loss_scale, arenas, placements, ownModules,
                               entries, profiles, int8Depths);
  }

  template <typename Object>
  flatbuffers::Offset<flatbuffers::Vector<Packed<Object>>> packEach(const std::vector<std::unique_ptr<Object>> &list) {
    return builder.CreateVector<Packed<Object>>(list.size(), [&](size_t index) { return packOne(*list[index]); });
  }

  flatbuffers::FlatBufferBuilder builder;
  std::map<std::vector<uint32_t>, Packed<plan::ModuleT>> modules;
};

} // namespace

std::unique_ptr<plan::BlobT> PlanWriter::addSharedBlob(uint64_t size, BlobSource source) {
  std::unique_ptr<plan::BlobT> blob = shared.add(size, std::move(source));
  blob->is_shared = true;
  return blob;
}

Result<std::vector<std::byte>> PlanWriter::packTable(const plan::PlanT &plan) const {
  std::vector<std::byte> table = TablePacker().pack(plan);
  table.resize(alignUp(table.size(), kPlanAlignment));
  if (Status status = verifyPlanTable(table, own.bytes()); !status.ok())
    return Status::error("the plan is not valid: ", status.message());
  return table;
}

Status PlanWriter::write(const std::string &path, const plan::PlanT &plan) const {
  return own.write(path, {}, [&] { return packTable(plan); });
}

Result<SharedBytes> PlanWriter::serialize(const plan::PlanT &plan) const {
  return own.serialize({}, [&] { return packTable(plan); });
}

} // namespace hlx
