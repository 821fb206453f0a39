// --bench.
#pragma once

#include "runtime/train/bench/Benchmark.h"
#include "tools/hlx-run/CommonOptions.h"

namespace hlx {

/// `input` and `trace` are paths, or empty. Without entries, the plan's usual step is timed.
Status runBench(const CommonOptions &common, bench::Options options, const std::string &input,
                const std::string &trace);

} // namespace hlx
