#include "tools/hlx-run/Bench.h"

#include "runtime/plan/Footprint.h"
#include "tools/hlx-run/SingleBatch.h"

#include <cmath>

namespace hlx {

Status runBench(const CommonOptions &common, bench::Options options, const std::string &input,
                const std::string &trace) {
  HLX_ASSIGN(auto plan, PlanFile::open(common.plan));
  if (!trace.empty())
    HLX_TRY(checkOutputPath(trace, common, input));
  if (options.entries.empty())
    options.entries = stepEntries(*plan);

  Batch batch;
  if (!input.empty()) {
    HLX_ASSIGN(batch, readBatch(*plan, input));
  }
  HLX_ASSIGN(train::Trainer trainer, openTrainer(common, plan, options.entries));
  if (input.empty())
    batch = bench::randomBatch(trainer.session, trainer.recipe.seed);
  HLX_TRY(batch.checkComplete(trainer.session));
  HLX_ASSIGN(bench::Results results, bench::measure(trainer, batch, options));
  if (!std::isfinite(results.lastLoss))
    std::fputs("hlx-run: warning: the loss is not finite, so these may not be the times of real training\n", stderr);
  if (!trace.empty())
    HLX_TRY(writeFile(trace, toChromeTrace(results)));
  return printResult(common.json ? toJson(results) : toTable(results));
}

} // namespace hlx
