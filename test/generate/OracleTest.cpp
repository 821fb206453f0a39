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
      loss = must(trainer.trainStep(1e-2)).loss;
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

} // namespace
} // namespace hlx::test
