// --predict.
#include "runtime/executor/Overflow.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/support/Lists.h"
#include "runtime/support/Text.h"
#include "runtime/text/chat/ChatTemplate.h"
#include "runtime/train/ForwardPass.h"
#include "tools/hlx-run/DataFlags.h"
#include "tools/hlx-run/TextModes.h"

#include <cmath>

namespace hlx {
namespace {

/// A record may be a conversation, whose turns the template may end with a token of its own.
std::vector<int32_t> endTokensOf(const CommonOptions &common, const PlanTokenizer &tokens) {
  const auto choice = common.dataFlags.find("chat-template");
  const Result<ChatTemplate> chatTemplate =
      ChatTemplate::load(tokens, choice == common.dataFlags.end() ? "" : choice->second);
  return chatTemplate.ok() ? chatTemplate->endTokens() : tokens.endTokens;
}

Status completePrompts(const CommonOptions &common, const SamplingFlags &flags,
                       const std::shared_ptr<const PlanFile> &plan, const DataRequest &source) {
  const PlanTokenizer &tokens = source.consumer.tokenizer;
  HLX_ASSIGN(const std::vector<std::vector<int32_t>> prompts, data::readPrompts(source.path, source.consumer));
  TextRequest request = flags.appliedTo({{.temperature = 0, .endTokens = endTokensOf(common, tokens)}});
  HLX_TRY(generate::entriesFor(*plan, request).status());
  for (size_t index = 0; index < prompts.size(); ++index)
    if (Status status = generate::checkPrompt(*plan, prompts[index]); !status.ok())
      return Status::error(printable(source.path), ": record ", index + 1, ": ", status.message());

  HLX_ASSIGN(Session session, openToGenerate(common, plan, request));
  Generator generator(session);
  request.reusesCache = true;
  // Short answers finish first, and wait here for their turn.
  std::map<size_t, Result<GeneratedText>> finished;
  for (size_t started = 0, printed = 0; printed < prompts.size();) {
    for (; started < prompts.size() && generator.hasFreeSlot(); ++started) {
      request.prompt = prompts[started];
      HLX_TRY(
          startText(generator, *tokens.tokenizer, request, nullptr,
                    [&finished, started](Result<GeneratedText> text) { finished.emplace(started, std::move(text)); }));
    }
    HLX_TRY(generator.advance());
    for (; finished.contains(printed); ++printed) {
      HLX_ASSIGN(const GeneratedText generated, finished.extract(printed).mapped());
      HLX_TRY(printResult(joined("{", jsonMembers(prompts[printed], generated), "}\n")));
    }
  }
  return {};
}

std::string labelAsJson(const PlanFile &plan, int64_t label) {
  const auto *names = plan.table().class_names();
  return names && std::cmp_less(label, names->size()) ? jsonString(names->Get(label)->string_view()) : joined(label);
}

/// The likeliest class of each row, and if there is only one row, its probabilities too.
Result<std::string> describeClasses(const Session &session, std::span<const float> logits, size_t classes) {
  std::vector<train::RowSummary> rows;
  for (size_t start = 0; start < logits.size(); start += classes) {
    HLX_ASSIGN(rows.emplace_back(), train::summarizeLogits(logits.subspan(start, classes), session.program()));
  }
  const std::string labels =
      commaSeparated(rows, [&](train::RowSummary row) { return labelAsJson(session.plan(), row.likeliest); });
  if (rows.size() > 1)
    return joined("\"labels\": [", labels, "]");
  auto probability = [&](float logit) { return jsonNumber(std::exp(logit - rows[0].logSumExp)); };
  return joined("\"label\": ", labels, ", \"probabilities\": [", commaSeparated(logits, probability), "]");
}

Result<std::string> describeAnswer(const Session &session, const HostTensor &answers, int64_t first, int64_t count) {
  const plan::Loss loss = session.plan().table().loss();
  const bool mayBeLogits = loss != plan::Loss::MeanSquaredError && answers.type == ElementType::F32 &&
                           answers.shape.size() > 1 && answers.shape.back() > 1;
  const auto *names = session.plan().table().class_names();
  std::string text;
  if (mayBeLogits) {
    HLX_ASSIGN(text, describeClasses(session, train::floatsIn(answers).subspan(first, count), answers.shape.back()));
    if (loss == plan::Loss::CrossEntropy || (names && !names->empty()))
      return text;
    text += ", ";
  }
  text += "\"output\": [";
  for (int64_t index = 0; index < count; ++index) {
    if (std::isnan(answers.at(first + index)))
      return Status::error("the output is not finite", float16Advice(session.program()));
    text += joined(index > 0 ? ", " : "", jsonNumber(answers.at(first + index)));
  }
  return text + "]";
}

Status answerExamples(const CommonOptions &common, const std::shared_ptr<const PlanFile> &plan, DataRequest source) {
  std::vector<data::BatchInput> &inputs = source.consumer.inputs;
  std::erase_if(inputs, [](const data::BatchInput &input) { return input.name == step::kLabels; });
  HLX_ASSIGN(const plan::Tensor *output, train::findAnswers(*plan));
  HLX_ASSIGN(const data::LoadedData loaded, data::loadData(source.path, 0, source.consumer));
  HLX_ASSIGN(Session session, openSession(plan, sessionOptions(common, *plan, {step::kForwardEntry})));
  const int64_t count = elementCount(shapeOf(*output)) / data::batchRows(inputs);
  uint64_t answered = 0;
  return train::ForwardPass(session, *loaded.main, inputs).run([&](const HostTensor &answers, int64_t examples) {
    for (int64_t example = 0; example < examples; ++example) {
      HLX_ASSIGN(const std::string members, describeAnswer(session, answers, example * count, count));
      const std::string file = loaded.main->fileOf(loaded.main->inOrder(answered++));
      HLX_TRY(
          printResult(joined("{", file.empty() ? "" : joined("\"file\": ", jsonString(file), ", "), members, "}\n")));
    }
    return Status();
  });
}

} // namespace

Status runPrediction(const CommonOptions &common, const SamplingFlags &flags) {
  HLX_ASSIGN(std::shared_ptr<const PlanFile> plan, PlanFile::open(common.plan));
  HLX_ASSIGN(DataRequest source, dataRequestOf(common, *plan));
  return plan->table().causal() ? completePrompts(common, flags, plan, source)
                                : answerExamples(common, plan, std::move(source));
}

} // namespace hlx
