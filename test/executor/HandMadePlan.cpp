#include "test/executor/HandMadePlan.h"

#include "runtime/plan/PlanHeader.h"

#include <shaderc/shaderc.hpp>

namespace hlx::test {
namespace {

constexpr const char *kPreamble = R"(#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
layout(local_size_x = 64) in;
layout(constant_id = 0) const uint count = 1;
layout(buffer_reference, buffer_reference_align = 4) buffer Floats { float at[]; };
layout(buffer_reference, buffer_reference_align = 4) buffer Ints { int at[]; };
layout(buffer_reference, buffer_reference_align = 8) buffer Table { uvec2 at[]; };
layout(push_constant) uniform Push { uvec2 addresses[16]; };
#define F(n) Floats(ADDRESS(n)).at
#define I(n) Ints(ADDRESS(n)).at
)";

std::vector<uint32_t> compile(const std::string &statement, bool usesTable) {
  static const shaderc::Compiler compiler;
  shaderc::CompileOptions options;
  options.SetTargetEnvironment(shaderc_target_env_vulkan, shaderc_env_version_vulkan_1_3);
  options.AddMacroDefinition("ADDRESS(n)", usesTable ? "Table(addresses[0]).at[n]" : "addresses[n]");
  std::string source = joined(kPreamble, "void main() { for (uint i = gl_LocalInvocationID.x; i < count; i += 64) { ",
                              statement, "; } }");
  auto result = compiler.CompileGlslToSpv(source, shaderc_compute_shader, "test", options);
  if (result.GetCompilationStatus() != shaderc_compilation_status_success)
    throw std::runtime_error(result.GetErrorMessage());
  return {result.begin(), result.end()};
}

template <typename T>
T &append(std::vector<std::unique_ptr<T>> &list) {
  return *list.emplace_back(std::make_unique<T>());
}

} // namespace

HandMadePlan::HandMadePlan() { append(table.programs).target = "portable"; }

ArenaRange HandMadePlan::reserve(uint32_t arena, uint64_t bytes) {
  std::vector<uint64_t> &arenas = program().arenas;
  arenas.resize(std::max<size_t>(arenas.size(), arena + 1), 64);
  ArenaRange range{arena, arenas[arena], arenas[arena] + bytes};
  arenas[arena] = alignUp(range.end, 64) + 64;
  return range;
}

ArenaRange HandMadePlan::add(plan::Role role, const std::string &name, const Shape &shape, uint32_t arena,
                             ElementType type, std::optional<ElementType> deviceType) {
  plan::TensorT &tensor = append(table.tensors);
  tensor.name = name;
  tensor.role = role;
  tensor.type = type;
  tensor.shape = shape;
  if (hasStoredValue(role))
    tensor.initializer = std::make_unique<plan::InitializerT>();
  plan::PlacementT &placement = append(program().placements);
  placement.tensor = table.tensors.size() - 1;
  placement.type = deviceType.value_or(type);
  ArenaRange range = reserve(arena, elementCount(shape) * deviceElementBytes(placement.type));
  placement.arena = arena;
  placement.offset = range.begin;
  return range;
}

void HandMadePlan::store(const HostTensor &value) {
  lastTensor().initializer.reset();
  lastTensor().data = writer.addBlob(value.data);
}

plan::DispatchT &HandMadePlan::dispatch(const std::string &entry, const std::string &statement,
                                        const std::vector<ArenaRange> &ranges) {
  auto &entries = program().entries;
  if (entries.empty() || entries.back()->name != entry)
    append(entries).name = entry;
  plan::DispatchT &added = append(entries.back()->dispatches);
  added.name = statement;
  added.barrier = true;
  for (const ArenaRange &range : ranges)
    added.bindings.emplace_back(range.begin, range.size(), range.arena,
                                &range == &ranges.back() ? plan::Access::ANY : plan::Access::Read);

  std::vector<uint32_t> spirv = compile(statement, ranges.size() > 16);
  auto &modules = program().modules;
  plan::VariantT &variant = append(added.variants);
  variant.module_ = std::ranges::find(modules, spirv, &plan::ModuleT::spirv) - modules.begin();
  if (variant.module_ == modules.size())
    append(modules).spirv = spirv;
  variant.grid = {1, 1, 1};
  variant.constants = {uint32_t(ranges.back().size() / 4)};
  return added;
}

std::shared_ptr<const PlanFile> HandMadePlan::finish() const {
  return must(PlanFile::parse(must(writer.serialize(table)), "hand-made.hlx"));
}

Result<Session> HandMadePlan::open(SessionOptions options) const {
  if (options.entries.empty())
    for (const auto &entry : table.programs.back()->entries)
      options.entries.push_back(entry->name);
  options.debug = options.debug.value_or(DebugOptions{.poison = true});
  options.debug->validate = true;
  return Session::open(finish(), options);
}

} // namespace hlx::test
