#include "runtime/support/Lists.h"
#include "runtime/support/Text.h"
#include "runtime/train/bench/Benchmark.h"

namespace hlx::bench {
namespace {

double rate(double amount, double seconds) { return seconds > 0 ? amount / seconds : 0; }

std::string describeSources(const std::vector<std::string> &sources) {
  constexpr size_t kShown = 3;
  std::string text = commaSeparated(std::span(sources).first(std::min(kShown, sources.size())), printable);
  return sources.size() > kShown ? joined(text, " and ", sources.size() - kShown, " more") : text;
}

std::string kernelJson(const KernelTime &kernel) {
  return joined("\n    {\"name\": ", jsonString(kernel.name), ", \"count\": ", kernel.dispatches.size(),
                ", \"ms\": ", jsonNumber(kernel.seconds * 1e3),
                ", \"tflop_per_s\": ", jsonNumber(rate(kernel.flops, kernel.seconds) * 1e-12),
                ", \"gb_per_s\": ", jsonNumber(rate(kernel.bytes, kernel.seconds) * 1e-9), ", \"sources\": [",
                commaSeparated(kernel.sources, jsonString), "]}");
}

std::string levelJson(const LevelTime &level) {
  return joined("\n    {\"kernels\": [", commaSeparated(level.kernels, [](size_t kernel) { return joined(kernel); }),
                "], \"count\": ", level.count, ", \"ms\": ", jsonNumber(level.seconds * 1e3), "}");
}

std::string traceEvent(const DispatchTime &time) {
  const plan::Dispatch &dispatch = *time.dispatch;
  auto sourceJson = [](const flatbuffers::String *source) { return jsonString(source->string_view()); };
  return joined("\n{\"ph\": \"X\", \"pid\": 0, \"tid\": 0, \"name\": ", jsonString(dispatch.name()->string_view()),
                ", \"cat\": ", jsonString(time.entry->name()->string_view()),
                ", \"ts\": ", jsonNumber(time.start * 1e6), ", \"dur\": ", jsonNumber(time.duration * 1e6),
                ", \"args\": {\"flops\": ", dispatch.flops(), ", \"bytes\": ", dispatch.bytes(), ", \"sources\": [",
                dispatch.sources() ? commaSeparated(*dispatch.sources(), sourceJson) : "", "]}}");
}

} // namespace

std::string toTable(const Results &results) {
  double total = 0;
  int nameWidth = 6;
  for (const KernelTime &kernel : results.kernels) {
    total += kernel.seconds;
    nameWidth = std::max(nameWidth, int(printable(kernel.name).size()));
  }
  std::string text = formatted("%-*s %5s %10s %6s %10s %8s %8s  sources\n", nameWidth, "kernel", "count", "ms", "share",
                               "us each", "TFLOP/s", "GB/s");
  for (const KernelTime &kernel : results.kernels)
    text +=
        formatted("%-*s %5d %10.4f %5.1f%% %10.1f %8.2f %8.1f  %s\n", nameWidth, printable(kernel.name).c_str(),
                  int(kernel.dispatches.size()), kernel.seconds * 1e3, 100 * rate(kernel.seconds, total),
                  kernel.seconds * 1e6 / double(kernel.dispatches.size()), rate(kernel.flops, kernel.seconds) * 1e-12,
                  rate(kernel.bytes, kernel.seconds) * 1e-9, describeSources(kernel.sources).c_str());
  text += formatted("\n%zu dispatches, %.4f ms with a barrier after each\n", results.dispatches.size(), total * 1e3);
  if (!results.firstLosses.empty())
    text += formatted("loss %.4f at first, %.4f at last\n", results.firstLosses[0], results.lastLoss);
  return text + formatted("step %.4f ms (%.4f ms one at a time, %.4f ms without transfers)\n",
                          results.stepSeconds * 1e3, results.latencySeconds * 1e3, results.computeSeconds * 1e3);
}

std::string toJson(const Results &results) {
  std::string text = "{";
  auto add = [&](const char *key, const auto &value) { text += joined("\n  \"", key, "\": ", value, ","); };
  add("device", jsonString(results.device));
  add("target", jsonString(results.target));
  add("step_ms", jsonNumber(results.stepSeconds * 1e3));
  add("latency_ms", jsonNumber(results.latencySeconds * 1e3));
  add("compute_ms", jsonNumber(results.computeSeconds * 1e3));
  add("device_bytes", results.deviceBytes);
  add("dispatches", results.dispatches.size());
  if (!results.firstLosses.empty()) {
    add("first_losses", "[" + commaSeparated(results.firstLosses, jsonNumber) + "]");
    add("last_loss", jsonNumber(results.lastLoss));
  }
  return joined(text, "\n  \"kernels\": [", commaSeparated(results.kernels, kernelJson), "\n  ],\n  \"levels\": [",
                commaSeparated(results.levels, levelJson), "\n  ]\n}\n");
}

std::string toChromeTrace(const Results &results) {
  return joined("{\"traceEvents\": [", commaSeparated(results.dispatches, traceEvent), "\n]}\n");
}

} // namespace hlx::bench
