#include "tools/hlx-run/KernelStatistics.h"

#include "runtime/executor/Kernels.h"
#include "runtime/support/Lists.h"
#include "runtime/support/Text.h"

namespace hlx {
namespace {

/// Such as "matmul of layers.0.mlp".
std::string titleOf(const plan::Dispatch &dispatch) {
  bool hasSource = dispatch.sources() && !dispatch.sources()->empty();
  return dispatch.name()->str() + (hasSource ? " of " + dispatch.sources()->Get(0)->str() : "");
}

} // namespace

Status printKernelStatistics(const CommonOptions &options) {
  HLX_ASSIGN(auto plan, PlanFile::open(options.plan));
  HLX_ASSIGN(const Instance *instance, Instance::get(false));
  HLX_ASSIGN(Selection selection,
             Selection::choose(plan->table(), describeDevices(*instance), sessionOptions(options, *plan, {})));
  if (!selection.device.reportsKernelStatistics)
    return Status::error("the driver of ", selection.device.name,
                         " reports no statistics, since it lacks VK_KHR_pipeline_executable_properties");
  HLX_ASSIGN(std::shared_ptr<Device> device, Device::open(*instance, selection.device.index));
  std::vector<const plan::Entry *> entries(selection.program->entries()->begin(), selection.program->entries()->end());
  auto [sources, dispatches] = KernelList::of(selection, entries);
  for (KernelSource &source : sources)
    source.keepsStatistics = true;
  HLX_ASSIGN(Pipelines pipelines, Pipelines::create(*device, sources));

  auto describeStatistic = [&](const std::pair<std::string, double> &statistic) {
    return joined(options.json ? jsonString(statistic.first) : printable(statistic.first), ": ",
                  formatted("%.17g", statistic.second));
  };
  auto describeKernel = [&](const KernelSource &source) {
    size_t index = &source - sources.data();
    std::string statistics = commaSeparated(pipelines.statistics(*device, index), describeStatistic);
    std::string name = titleOf(*std::ranges::find(dispatches, index, [](auto use) { return use.second; })->first);
    return options.json ? joined("\n  {\"name\": ", jsonString(name), ", \"statistics\": {", statistics, "}}")
                        : joined(printable(name), "\n  ", statistics, "\n");
  };
  std::string_view target = selection.program->target()->string_view();
  if (options.json)
    return printResult(joined("{\"device\": ", jsonString(selection.device.name), ", \"target\": ", jsonString(target),
                              ", \"kernels\": [", commaSeparated(sources, describeKernel), "\n]}\n"));
  HLX_TRY(printResult(joined(selection.device.name, ", target ", printable(target), "\n")));
  for (const KernelSource &source : sources)
    HLX_TRY(printResult(describeKernel(source)));
  return {};
}

} // namespace hlx
