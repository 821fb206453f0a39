#include "tools/hlx-run/Evaluate.h"

#include "runtime/support/Text.h"
#include "runtime/train/Evaluation.h"
#include "runtime/train/LabelShift.h"
#include "tools/hlx-run/DataFlags.h"
#include "tools/hlx-run/SingleBatch.h"

#include <cmath>

namespace hlx {
namespace {

std::string asJson(const train::Evaluation &evaluation) {
  const train::Scores &scores = evaluation.scores;
  return joined("{\"loss\": ", jsonNumber(scores.loss), ", \"labels\": ", evaluation.labels,
                ", \"perplexity\": ", jsonNumber(evaluation.perplexity.value_or(NAN)),
                ", \"accuracy\": ", jsonNumber(scores.accuracy.value_or(NAN)),
                scores.rewardMargin ? ", \"reward_margin\": " + jsonNumber(*scores.rewardMargin) : "", "}\n");
}

std::string asText(const train::Evaluation &evaluation) {
  const train::Scores &scores = evaluation.scores;
  return joined(formatted("loss        %.6g\nlabels      %s\n", scores.loss, describeCount(evaluation.labels).c_str()),
                evaluation.perplexity ? formatted("perplexity  %.6g\n", *evaluation.perplexity) : "",
                scores.accuracy ? formatted("accuracy    %.4f\n", *scores.accuracy) : "",
                scores.rewardMargin ? formatted("margin      %.6g\n", *scores.rewardMargin) : "");
}

} // namespace

Status runEvaluation(const CommonOptions &common) {
  HLX_ASSIGN(std::shared_ptr<const PlanFile> plan, PlanFile::open(common.plan));
  HLX_ASSIGN(DataRequest source, dataRequestOf(common, *plan));
  HLX_ASSIGN(source.consumer.inputs, train::inputsToEvaluate(*plan));
  HLX_ASSIGN(train::Trainer trainer, openTrainer(common, plan, train::entriesToEvaluate(*plan)));
  HLX_ASSIGN(const train::Recipe recipe, train::Recipe::from(plan->table().training(), common.dataFlags));
  trainer.recipe.dpoBeta = recipe.dpoBeta;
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
