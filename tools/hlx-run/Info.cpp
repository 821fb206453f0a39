#include "tools/hlx-run/Info.h"

#include "runtime/executor/Selection.h"
#include "runtime/plan/Footprint.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/support/Lists.h"
#include "runtime/support/Text.h"

namespace hlx {
namespace {

using plan::Role;

struct StepCost {
  uint64_t dispatches = 0;
  uint64_t deviceBytes = 0;
};

StepCost costOf(const PlanFile &plan, const plan::Program &program) {
  std::vector<std::string> names = stepEntries(plan);
  StepCost cost{0, Footprint::of(plan.table(), program, entriesToLoad(program, names)).bytes()};
  for (const std::string &name : names)
    if (const plan::Entry *entry = findEntry(program, name))
      cost.dispatches += entry->dispatches()->size();
  return cost;
}

/// Of a training step with each optimizer that the plan has code for. Adam and SGD need as much as AdamW.
std::vector<std::pair<const char *, uint64_t>> bytesByOptimizer(const PlanFile &plan, const plan::Program &program) {
  std::vector<std::pair<const char *, uint64_t>> sizes;
  for (auto [name, entry] :
       {std::pair("adamw", step::kUpdateEntry), {"adamw8", step::kAdamW8Entry}, {"muon", step::kMuonEntry}})
    if (const std::vector<std::string> names = {step::kGradientsEntry, entry}; plan.hasEntry(entry))
      sizes.emplace_back(name, Footprint::of(plan.table(), program, entriesToLoad(program, names)).bytes());
  return sizes;
}

const char *lossName(plan::Loss loss) {
  constexpr const char *kNames[] = {"none", "cross-entropy", "mse", "model", "dpo"};
  static_assert(std::size(kNames) == size_t(plan::Loss::MAX) + 1);
  return kNames[size_t(loss)];
}

std::vector<const plan::Tensor *> modelTensors(const PlanFile &plan, Role role) {
  std::vector<const plan::Tensor *> tensors = plan.tensors(role);
  std::erase_if(tensors, [](const plan::Tensor *tensor) { return isInternal(*tensor); });
  return tensors;
}

std::vector<std::string> profilesOf(const plan::Program &program) {
  std::vector<std::string> names;
  if (program.profiles())
    for (const flatbuffers::String *name : *program.profiles())
      names.push_back(name->str());
  return names;
}

std::string planJson(const PlanFile &plan) {
  const plan::Plan &table = plan.table();
  auto tensorsJson = [&](Role role) {
    return commaSeparated(modelTensors(plan, role), [](const plan::Tensor *tensor) {
      return joined("\n    {\"name\": ", jsonString(nameOf(*tensor)), ", \"type\": \"", typeName(tensor->type()),
                    "\", \"shape\": ", describeShape(shapeOf(*tensor)), "}");
    });
  };
  auto entryJson = [](const plan::Entry *entry) {
    return joined(jsonString(entry->name()->string_view()), ": ", entry->dispatches()->size());
  };
  auto programJson = [&](const plan::Program *program) {
    StepCost cost = costOf(plan, *program);
    return joined("\n    ", jsonString(program->target()->string_view()), ": {\"dispatches\": ", cost.dispatches,
                  ", \"device_bytes\": ", cost.deviceBytes, ", \"device_bytes_by_optimizer\": {",
                  commaSeparated(bytesByOptimizer(plan, *program),
                                 [](auto size) { return joined(jsonString(size.first), ": ", size.second); }),
                  "}, \"matmul\": \"", hasInt8Products(*program) ? "int8" : "auto", "\", \"profiles\": [",
                  commaSeparated(profilesOf(*program), [](const std::string &name) { return jsonString(name); }),
                  "], \"entries\": {", commaSeparated(listedEntries(*program), entryJson), "}}");
  };
  std::string text = "{";
  auto add = [&](const char *key, const auto &...value) { text += joined("\n  \"", key, "\": ", value..., ","); };
  add("model", jsonString(GetStringView(table.model_name())));
  add("compiler_version", jsonString(GetStringView(table.compiler_version())));
  add("loss", jsonString(lossName(table.loss())));
  add("causal", table.causal() ? "true" : "false");
  add("parameters", plan.countElements(Role::Parameter) + plan.countElements(Role::Frozen));
  add("trainable_parameters", plan.countElements(Role::Parameter));
  add("inputs", "[", tensorsJson(Role::Input), "]");
  add("outputs", "[", tensorsJson(Role::Output), "]");
  add("trainable", "[", tensorsJson(Role::Parameter), "]");
  add("frozen", "[", tensorsJson(Role::Frozen), "]");
  return joined(text, "\n  \"targets\": {", commaSeparated(*table.programs(), programJson), "}\n}\n");
}

std::string planText(const PlanFile &plan) {
  const plan::Plan &table = plan.table();
  std::string text;
  auto add = [&](const char *label, const auto &...value) {
    text += joined(formatted("%-11s", label), value..., "\n");
  };
  add("model", printable(GetStringView(table.model_name())), table.causal() ? " (causal)" : "");
  add("compiler", printable(GetStringView(table.compiler_version())));
  add("loss", lossName(table.loss()));
  add("parameters", describeCount(plan.countElements(Role::Parameter)), " trainable, ",
      describeCount(plan.countElements(Role::Frozen)), " frozen");
  for (auto [label, role] : {std::pair("input", Role::Input), std::pair("output", Role::Output)})
    for (const plan::Tensor *tensor : modelTensors(plan, role))
      add(label, printable(nameOf(*tensor)), " ", typeName(tensor->type()), " ", describeShape(shapeOf(*tensor)));
  add("entries", describeEntries(*table.programs()->Get(0)));
  for (const plan::Program *program : *table.programs()) {
    StepCost cost = costOf(plan, *program);
    add("target", printable(program->target()->string_view()), ": ", cost.dispatches, " dispatches a step, ",
        describeBytes(cost.deviceBytes), " of device memory", hasInt8Products(*program) ? ", 8-bit products" : "");
    for (auto [optimizer, bytes] : bytesByOptimizer(plan, *program))
      if (bytes != cost.deviceBytes)
        add("", describeBytes(bytes), " with --optimizer ", optimizer);
    if (program->profiles())
      add("  profiles", commaSeparated(profilesOf(*program), [](const std::string &name) { return printable(name); }));
  }
  return text;
}

std::string describeMatrices(const std::vector<std::array<uint32_t, 3>> &shapes) {
  return shapes.empty()
             ? "none"
             : commaSeparated(shapes, [](auto shape) { return joined(shape[0], "x", shape[1], "x", shape[2]); });
}

std::string deviceJson(const DeviceInfo &device) {
  return joined("\n  {\"index\": ", device.index, ", \"name\": ", jsonString(device.name), ", \"kind\": \"",
                kindName(device.kind), "\", \"driver\": ", jsonString(device.driver),
                ", \"memory_bytes\": ", device.memoryBytes, ", \"profile\": ", jsonString(device.profile),
                ", \"usable\": ", device.obstacle.empty() ? "true" : "false", "}");
}

std::string deviceText(const DeviceInfo &device) {
  std::string title = joined(device.index, ": ", device.name, " (", kindName(device.kind), ")\n");
  if (!device.obstacle.empty())
    return joined(title, "   unusable: ", device.obstacle, "\n");
  return joined(title, "   driver     ", device.driver, "\n   profile    ", device.profile, "\n   memory     ",
                describeBytes(device.memoryBytes), "\n   subgroups  ", device.minSubgroupSize, " to ",
                device.maxSubgroupSize, "\n   matrices   f16: ", describeMatrices(device.f16Matrices),
                "; bf16: ", describeMatrices(device.bf16Matrices), "; int8: ", describeMatrices(device.int8Matrices),
                "\n   features   ", describeFeatures(device.features), "\n");
}

} // namespace

Status printPlanInfo(const CommonOptions &options) {
  HLX_ASSIGN(auto plan, PlanFile::open(options.plan));
  return printResult(options.json ? planJson(*plan) : planText(*plan));
}

Status printDevices(const CommonOptions &options) {
  HLX_ASSIGN(std::vector<DeviceInfo> devices, listDevices());
  if (options.json)
    return printResult(joined("[", commaSeparated(devices, deviceJson), "\n]\n"));
  for (const DeviceInfo &device : devices)
    HLX_TRY(printResult(deviceText(device)));
  return {};
}

} // namespace hlx
