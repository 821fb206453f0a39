#include "tools/hlx-run/Bench.h"

#include "runtime/plan/Footprint.h"
#include "tools/hlx-run/SingleBatch.h"

namespace hlx {

Status runBench(const CommonOptions &common, bench::Options options, const std::string &input,
                const std::string &trace) {
  HLX_ASSIGN(auto plan, PlanFile::open(common.plan));
  if (!trace.empty())
    HLX_TRY(checkOutputPath(trace, common, input));
  if (options.entries.empty())
    options.entries = stepEntries(*plan);
  SessionOptions forSession = sessionOptions(common, *plan, options.entries);
  options.dropout = common.dropout;
  options.seed = forSession.seed;

  Batch batch;
  if (!input.empty()) {
    HLX_ASSIGN(batch, readBatch(*plan, input));
  }
  HLX_ASSIGN(Session session, openSession(plan, forSession));
  if (input.empty())
    batch = bench::randomBatch(session, options.seed);
  HLX_TRY(batch.checkComplete(session));
  HLX_ASSIGN(bench::Results results, bench::measure(session, batch, options));
  if (!trace.empty())
    HLX_TRY(writeFile(trace, toChromeTrace(results)));
  return printResult(common.json ? toJson(results) : toTable(results));
}

} // namespace hlx
