#include "runtime/plan/Footprint.h"
#include "runtime/plan/PlanHeader.h"
#include "runtime/plan/PlanWriter.h"
#include "test/support/Expect.h"

namespace hlx::test {
namespace {

/// One weight, one kernel and a tokenizer, with every part at hand for a test to spoil.
struct SmallPlan {
  template <typename T>
  static T &append(std::vector<std::unique_ptr<T>> &list) {
    return *list.emplace_back(std::make_unique<T>());
  }

  SmallPlan() {
    tensor.name = "w";
    tensor.role = plan::Role::Parameter;
    tensor.shape = {3};
    tensor.data = writer.addBlob(SharedBytes::adopt(std::vector<float>{1, 2, 3}));
    table.tokenizer = std::make_unique<plan::TokenizerT>();
    table.tokenizer->json = writer.addBlob(SharedBytes::copyOf("{}", 2));
    program.target = "portable";
    program.arenas = {64};
    append(program.modules).spirv = {0x07230203, 0, 0, 0, 0};
    entry.name = "forward";
    dispatch.name = "kernel";
    dispatch.bindings = {{4, 8, 0, plan::Access::Read}};
    variant.grid = {1, 1, 1};
  }

  PlanWriter writer;
  plan::PlanT table;
  plan::TensorT &tensor = append(table.tensors);
  plan::ProgramT &program = append(table.programs);
  plan::PlacementT &placement = append(program.placements);
  plan::EntryT &entry = append(program.entries);
  plan::DispatchT &dispatch = append(entry.dispatches);
  plan::VariantT &variant = append(dispatch.variants);
};

std::vector<std::byte> bytesOfSmallPlan() {
  SmallPlan small;
  SharedBytes bytes = must(small.writer.serialize(small.table));
  return {bytes.bytes.begin(), bytes.bytes.end()};
}

auto parse(std::vector<std::byte> bytes) { return PlanFile::parse(SharedBytes::adopt(std::move(bytes)), "small.hlx"); }

TEST(Plan, RoundTrips) {
  SmallPlan small;
  ScratchFolder folder;
  must(small.writer.write(folder / "small.hlx", small.table));
  auto plan = must(PlanFile::open(folder / "small.hlx"));
  const plan::Tensor &weight = *plan->findTensor(plan::Role::Parameter, "w");
  EXPECT_EQ((HostTensor{weight.type(), shapeOf(weight), plan->read(*weight.data())}.toFloats()),
            (std::vector<float>{1, 2, 3}));
  EXPECT_EQ(plan->read(*plan->table().tokenizer()->json()).text(), "{}");
  // The binding covers only part of the weight, but the host may set all of it.
  const plan::Program &program = *plan->table().programs()->Get(0);
  EXPECT_EQ(Footprint::of(plan->table(), program, entriesToLoad(program, stepEntries(*plan))).bytes(), 12U);
}

TEST(Plan, StoresAModuleOnceForAllPrograms) {
  SmallPlan small;
  small.table.programs.push_back(std::make_unique<plan::ProgramT>(small.program));
  small.table.programs.back()->target = "coopmat";
  SmallPlan::append(small.table.programs.back()->modules).spirv = {0x07230203, 0, 0, 0, 1};
  auto plan = must(PlanFile::parse(must(small.writer.serialize(small.table)), "small.hlx"));
  auto moduleOf = [&](uint32_t program, uint32_t index) {
    return plan->table().programs()->Get(program)->modules()->Get(index);
  };
  EXPECT_EQ(moduleOf(1, 0), moduleOf(0, 0));
  EXPECT_EQ(moduleOf(1, 1)->spirv()->Get(4), 1U);
}

TEST(Plan, IsRefusedWithAnyByteChangedCutOrAdded) {
  std::vector<std::byte> good = bytesOfSmallPlan();
  for (size_t index = 0; index < good.size(); ++index) {
    std::vector<std::byte> changed = good;
    changed[index] ^= std::byte(1 << index % 8);
    ASSERT_FALSE(parse(changed).ok()) << index;
    ASSERT_TRUE(failsWith(parse({good.begin(), good.begin() + ptrdiff_t(index)}), index ? "truncated" : "empty"));
  }
  good.emplace_back();
  EXPECT_TRUE(failsWith(parse(good), "damaged"));
}

TEST(Plan, FromANewerFormatIsRefusedByVersion) {
  std::vector<std::byte> bytes = bytesOfSmallPlan();
  bytes[offsetof(PlanHeader, version)] = std::byte(kPlanFormatVersion + 1);
  EXPECT_TRUE(failsWith(parse(bytes), joined("format version ", kPlanFormatVersion + 1)));
}

TEST(Plan, HasEveryIndexAndOffsetVerified) {
  const std::pair<void (*)(SmallPlan &), const char *> cases[] = {
      {[](SmallPlan &p) { p.tensor.shape = {4}; }, "its shape needs 16"},
      {[](SmallPlan &p) { p.tensor.shape = {INT64_MAX, 2}; }, "too large"},
      {[](SmallPlan &p) { p.tensor.data->offset = UINT64_MAX - 63; }, "outside the file"},
      {[](SmallPlan &p) { p.tensor.data.reset(); }, "either data or an initializer"},
      {[](SmallPlan &p) { p.tensor.role = plan::Role(99); }, "role or type is unknown"},
      {[](SmallPlan &p) { p.table.tokenizer->json->size = 65; }, "outside the file"},
      {[](SmallPlan &p) { p.table.tensors.push_back(std::make_unique<plan::TensorT>(p.tensor)); }, "named 'w'"},
      {[](SmallPlan &p) { SmallPlan::append(p.table.tensors).name = "$settings"; }, "must hold 16 values"},
      {[](SmallPlan &p) { p.placement.tensor = 1; }, "tensor 1 does not exist"},
      {[](SmallPlan &p) { p.placement.offset = 56; }, "outside arena 0"},
      {[](SmallPlan &p) { p.placement.offset = 2; }, "multiple of 4"},
      {[](SmallPlan &p) { p.placement.type = ElementType::I32; }, "cannot be stored"},
      {[](SmallPlan &p) { p.dispatch.bindings = {{8, UINT64_MAX, 0, plan::Access::Read}}; }, "outside arena 0"},
      {[](SmallPlan &p) { p.dispatch.bindings = {{0, 4, 1, plan::Access::Read}}; }, "outside arena 1"},
      {[](SmallPlan &p) { p.variant.module_ = 1; }, "module 1 does not exist"},
      {[](SmallPlan &p) { p.variant.matrix_shape = 0; }, "matrix shape 0 does not exist"},
      {[](SmallPlan &p) { p.variant.grid = {1}; }, "three axes"},
      {[](SmallPlan &p) { p.program.modules[0]->spirv[0] = 0; }, "not SPIR-V"},
      {[](SmallPlan &p) { p.table.programs.clear(); }, "no program"},
  };
  for (const auto &[spoil, cause] : cases) {
    SmallPlan small;
    spoil(small);
    EXPECT_TRUE(failsWith(small.writer.serialize(small.table), cause));
  }
}

TEST(Footprint, JoinsRangesWithinTheLimits) {
  std::vector<ArenaRange> ranges = {{0, 30, 40}, {0, 0, 10}, {0, 5, 20}, {1, 40, 50}, {0, 25, 25}, {0, 40, 44}};
  EXPECT_EQ(mergeRanges(ranges), (std::vector<ArenaRange>{{0, 0, 20}, {0, 30, 44}, {1, 40, 50}}));
  EXPECT_EQ(mergeRanges(ranges, 10, 40), (std::vector<ArenaRange>{{0, 0, 40}, {0, 40, 44}, {1, 40, 50}}));
}

} // namespace
} // namespace hlx::test
