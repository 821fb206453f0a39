// On a small trained model, decoding through the KV caches must agree with running `forward` again for each token, and
// with the float64 interpreter.
#include "compiler/driver/Compile.h"
#include "runtime/generate/Generator.h"
#include "runtime/plan/GenerateProtocol.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/train/Trainer.h"
#include "test/models/support/Models.h"
#include "test/support/Expect.h"

namespace hlx::test {
namespace {

using plan::Role;

constexpr int64_t kBatch = 4, kSequence = 32, kVocabulary = 128, kNewTokens = 20, kTrainingSteps = 150;
constexpr std::string_view kText = "the tide comes in and the boats go out, the gulls cry and the nets fill; "
                                   "then the wind turns and the boats come home with the last of the light. ";
const std::array<std::string_view, kBatch> kPrompts = {"t", "the b", "the wind ", "nets fill; t"};

Elements elementsOf(const HostTensor &tensor) {
  std::vector<float> values = tensor.toFloats();
  return {values.begin(), values.end()};
}

/// Returns the last loss.
double trainOnText(Session &session) {
  train::Trainer trainer = must(train::Trainer::create(session, {.beta1 = 0.9, .beta2 = 0.99, .epsilon = 1e-8}));
  std::vector<int32_t> ids(kBatch * kSequence), labels(ids.size());
  double loss = 0;
  for (int64_t example = 0; example < kTrainingSteps * kBatch; ++example) {
    for (int64_t position = 0; position < kSequence; ++position) {
      int64_t from = example * 37 + position, to = example % kBatch * kSequence + position;
      ids[to] = uint8_t(kText[from % kText.size()]);
      labels[to] = uint8_t(kText[(from + 1) % kText.size()]);
    }
    if (example % kBatch == kBatch - 1) {
      must(trainer.setInput("input_ids", HostTensor::fromInts({kBatch, kSequence}, ids)));
      must(trainer.setInput(step::kLabels, HostTensor::fromInts({kBatch, kSequence}, labels)));
      loss = must(trainer.trainStep(1e-2)).scores.loss;
    }
  }
  return loss;
}

/// For each prompt, its new tokens and the logits that each was chosen from.
struct Continuations {
  std::array<std::vector<int32_t>, kBatch> tokens;
  std::array<Elements, kBatch> logits;
};

Continuations decodeUncached(llvm::function_ref<Elements(const std::vector<int32_t> &)> forward) {
  std::vector<int32_t> ids(kBatch * kSequence);
  for (auto [row, prompt] : llvm::enumerate(kPrompts))
    llvm::copy(prompt, ids.begin() + row * kSequence);
  Continuations result;
  for (int64_t count = 0; count < kNewTokens; ++count) {
    Elements logits = forward(ids);
    for (auto [row, prompt] : llvm::enumerate(kPrompts)) {
      size_t next = row * kSequence + prompt.size() + count;
      ArrayRef<double> last = ArrayRef(logits).slice((next - 1) * kVocabulary, kVocabulary);
      ids[next] = int32_t(llvm::max_element(last) - last.begin());
      result.tokens[row].push_back(ids[next]);
      llvm::append_range(result.logits[row], last);
    }
  }
  return result;
}

Continuations decodeCached(Session &session) {
  Generator generator(session);
  Continuations result;
  for (auto [row, prompt] : llvm::enumerate(kPrompts))
    // Only the last token's logits stay on the device, so each count is a run of its own.
    for (int64_t count = 1; count <= kNewTokens; ++count) {
      GenerationRequest request{.prompt = {prompt.begin(), prompt.end()}, .maxTokens = count, .temperature = 0};
      result.tokens[row] = must(generator.generate(request, [](int32_t) { return AfterToken::Continue; })).tokens;
      llvm::append_range(result.logits[row], elementsOf(must(session.get(Role::State, generate::kLogits))));
    }
  return result;
}

TEST(Oracle, CachedUncachedAndFloat64DecodingAgree) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  std::string spec = joined(
      "layers: 2\nwidth: 32\nvocabulary: ", kVocabulary, "\ntraining: {batch: ", kBatch, ", sequence: ", kSequence,
      "}\nnorm: rms\npositions: rotary\nbias: false\nattention: {heads: 4, kv_heads: 2}\nmlp: {width: 32}");
  Model model = modelOf(context, spec), reference = modelOf(context, spec);
  FailureOr<SharedBytes> bytes = compileToPlan(model, {.targets = {Target::Portable}});
  ASSERT_TRUE(succeeded(bytes));
  Session session =
      must(Session::open(must(PlanFile::parse(*bytes, "oracle")),
                         {.entries = {step::kForwardEntry, step::kGradientsEntry, step::kUpdateEntry,
                                      generate::kPrefillEntry, generate::kDecodeEntry, generate::kSampleFewEntry},
                          .debug = DebugOptions{.validate = true, .poison = true}}));
  ASSERT_LT(trainOnText(session), 0.5);

  Interpreter interpreter(*reference.module);
  for (const plan::Tensor *weight : session.plan().tensors(Role::Parameter))
    interpreter.set(nameOf(*weight), elementsOf(must(session.get(Role::Parameter, nameOf(*weight)))));
  Continuations exact = decodeUncached([&](const std::vector<int32_t> &ids) {
    interpreter.set("input_ids", Elements(ids.begin(), ids.end()));
    interpreter.run(step::kForwardEntry);
    return interpreter.get("logits");
  });
  Continuations uncached = decodeUncached([&](const std::vector<int32_t> &ids) {
    must(session.set(Role::Input, "input_ids", HostTensor::fromInts({kBatch, kSequence}, ids)));
    must(session.run(step::kForwardEntry));
    return elementsOf(must(session.get(Role::Output, "logits")));
  });

  for (const Continuations &actual : {uncached, decodeCached(session)}) {
    EXPECT_EQ(actual.tokens, exact.tokens);
    // The logits reach about 10, so this is some 100 units in f32's last place.
    for (auto [logits, expected] : llvm::zip(actual.logits, exact.logits))
      EXPECT_LT(largestDifference(logits, expected), 1e-4);
  }
  must(session.checkUnusedBytes());
}

TEST(Oracle, ARequestGivesTheSameTokensWhateverSharesItsBatch) {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  const std::string spec = "{layers: 1, width: 16, vocabulary: 200, context: 24, positions: rotary, "
                           "attention: {heads: 2}, training: {batch: 1, sequence: 8}}";
  Model model = modelOf(context, spec, {}, {.dims = {{"slots", 3}}});
  FailureOr<SharedBytes> bytes = compileToPlan(model, {.loss = plan::Loss::None, .targets = {Target::Portable}});
  ASSERT_TRUE(succeeded(bytes));
  std::shared_ptr<const PlanFile> plan = must(PlanFile::parse(*bytes, "slots"));
  Session session = must(Session::open(
      plan, {.entries = must(generate::allEntries(*plan)), .debug = DebugOptions{.validate = true, .poison = true}}));
  for (const plan::Tensor *weight : plan->tensors(Role::Frozen)) {
    Elements values = normalValues(elementCount(shapeOf(*weight)), 0.5, nameOf(*weight).size());
    must(session.set(Role::Frozen, nameOf(*weight),
                     HostTensor::fromFloats(shapeOf(*weight), std::vector<float>(values.begin(), values.end()))));
  }
  // They take different samplers, end at different steps, and one outgrows the context.
  const std::vector<GenerationRequest> requests{
      {.prompt = {1, 2, 3}, .maxTokens = 40, .temperature = 0},
      {.prompt = {9}, .maxTokens = 5, .temperature = 1, .seed = 7},
      {.prompt = {4, 4, 5, 6, 7}, .maxTokens = 12, .temperature = 1, .topP = 0.8, .seed = 8},
      {.prompt = {1, 2, 8}, .maxTokens = 9, .temperature = 0, .frequencyPenalty = 2, .reusesCache = true},
      {.prompt = {9, 9}, .maxTokens = 15, .temperature = 2, .topK = 20, .seed = 9}};
  auto goOn = [](int32_t) { return AfterToken::Continue; };

  Generator generator(session);
  std::vector<std::vector<int32_t>> alone, together(requests.size());
  for (const GenerationRequest &request : requests)
    alone.push_back(must(generator.generate(request, goOn)).tokens);
  for (size_t next = 0; next < requests.size() || !generator.isIdle(); must(generator.advance()))
    if (next < requests.size() && generator.hasFreeSlot()) {
      auto keep = [&tokens = together[next]](Result<GenerationReport> report) {
        tokens = must(std::move(report)).tokens;
      };
      must(generator.start(requests[next++], goOn, keep));
    }
  EXPECT_EQ(together, alone);
  EXPECT_EQ(alone[0].size(), 40U);

  // The slots of `decode` hold what `forward` computes.
  std::vector<int32_t> ids = requests[0].prompt;
  ids.insert(ids.end(), alone[0].begin(), alone[0].begin() + 5);
  Model reference = modelOf(context, spec);
  Interpreter interpreter(*reference.module);
  for (const plan::Tensor *weight : plan->tensors(Role::Frozen))
    interpreter.set(nameOf(*weight), elementsOf(must(session.get(Role::Frozen, nameOf(*weight)))));
  interpreter.set("input_ids", Elements(ids.begin(), ids.end()));
  interpreter.run(step::kForwardEntry);
  Elements logits = interpreter.get("logits");
  for (size_t count = 0; count <= 5; ++count) {
    ArrayRef<double> row = ArrayRef(logits).slice((2 + count) * 200, 200);
    EXPECT_EQ(llvm::max_element(row) - row.begin(), alone[0][count]);
  }
  must(session.checkUnusedBytes());
}

} // namespace
} // namespace hlx::test
