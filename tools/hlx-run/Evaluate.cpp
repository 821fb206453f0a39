#include "tools/hlx-run/Evaluate.h"

#include "runtime/support/Text.h"
#include "runtime/train/Evaluation.h"
#include "runtime/train/LabelShift.h"
#include "tools/hlx-run/DataFlags.h"
#include "tools/hlx-run/SingleBatch.h"

#include <cmath>

namespace hlx {
namespace {

std::string asJson(const train::Evaluation &scores) {
  return joined("{\"loss\": ", jsonNumber(scores.loss), ", \"labels\": ", scores.labels,
                ", \"perplexity\": ", jsonNumber(scores.perplexity.value_or(NAN)),
                ", \"accuracy\": ", jsonNumber(scores.accuracy.value_or(NAN)), "}\n");
}

std::string asText(const train::Evaluation &scores) {
  std::string text = formatted("loss        %.6g\nlabels      %s\n", scores.loss, describeCount(scores.labels).c_str());
  if (scores.perplexity && scores.accuracy)
    text += formatted("perplexity  %.6g\naccuracy    %.4f\n", *scores.perplexity, *scores.accuracy);
  return text;
}

} // namespace

Status runEvaluation(const CommonOptions &common) {
  HLX_ASSIGN(std::shared_ptr<const PlanFile> plan, PlanFile::open(common.plan));
  HLX_ASSIGN(DataRequest source, dataRequestOf(common, *plan));
  HLX_ASSIGN(source.consumer.inputs, train::inputsToEvaluate(*plan));
  HLX_ASSIGN(train::Trainer trainer, openTrainer(common, plan, train::entriesToEvaluate(*plan)));
  if (plan->table().loss() == plan::Loss::Model)
    source.consumer.wantsShiftedLabels = [&]() -> Result<bool> {
      HLX_ASSIGN(bool shiftsItself, train::modelShiftsLabels(trainer, step::kEvaluateEntry, source.consumer.notify));
      return !shiftsItself;
    };
  HLX_ASSIGN(const data::LoadedData loaded, data::loadData(source.path, 0, source.consumer));
  source.consumer.notify(joined("data: ", loaded.mainDescription, " of ", inQuotes(source.path)));
  HLX_ASSIGN(const train::Evaluation scores, train::evaluate(trainer, *loaded.main));
  return printResult(common.json ? asJson(scores) : asText(scores));
}

} // namespace hlx
