#include "compiler/weights/EncodeWeights.h"
#include "compiler/weights/StoredValues.h"
#include "runtime/plan/GenerateProtocol.h"
#include "test/models/support/Models.h"

#include "mlir/IR/Verifier.h"

#include <gtest/gtest.h>

namespace hlx::test {
namespace {

constexpr int64_t kVocabulary = 11;

const char *const kArchitectures[] = {
    "attention: {heads: 3}\ntie_embeddings: true",
    "attention: {kind: value_output}\nmlp: {activation: relu}",
    ("attention: {heads: 4, kv_heads: [2, 1], head_size: [6, 4], window: [5, 0], qk_norm: true}\n"
     "norm: rms\npositions: rotary\nbias: false\nmlp: {activation: swiglu, width: 10}"),
    "attention: {heads: 2}\nmlp: {activation: geglu, width: 7, experts: 5, experts_per_token: 2}",
    "attention: {heads: 2}\npositions: none\nmlp: {width: 7, experts: 3, experts_per_token: 1}",
};

class Transformer : public testing::TestWithParam<const char *> {
protected:
  Model build(int64_t sequence, const std::string &architecture = GetParam()) {
    return modelOf(context, joined("layers: 2\nwidth: 12\nvocabulary: ", kVocabulary,
                                   "\ntraining: {batch: 1, sequence: ", sequence, "}\n", architecture));
  }

  static Elements someTokens(int64_t count) {
    Elements tokens;
    for (int64_t index = 0; index < count; ++index)
      tokens.push_back(double((index * index + 3 * index / 2) % kVocabulary));
    return tokens;
  }

  static Elements forward(Interpreter &interpreter, ArrayRef<double> tokens) {
    interpreter.set("input_ids", tokens);
    interpreter.run("forward");
    return interpreter.get("logits");
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
};

TEST_P(Transformer, ALaterTokenChangesNoEarlierLogit) {
  Model model = build(9);
  Interpreter interpreter(*model.module);
  setRandomWeights(*model.module, interpreter);
  Elements tokens = someTokens(9), before = forward(interpreter, tokens);
  tokens[5] = std::fmod(tokens[5] + 1, kVocabulary);
  Elements after = forward(interpreter, tokens);
  EXPECT_EQ(ArrayRef(after).take_front(5 * kVocabulary), ArrayRef(before).take_front(5 * kVocabulary));
  EXPECT_GT(largestDifference(after, before), 0.01);
}

// The prompt takes two chunks, of which the second is padded and reaches past the cache.
TEST_P(Transformer, CachedDecodingGivesTheLogitsOfForward) {
  constexpr int64_t kSequence = 140, kChunk = 128, kPromptLength = 132;
  Model model = build(kSequence);
  Interpreter interpreter(*model.module);
  setRandomWeights(*model.module, interpreter);
  Elements tokens = someTokens(kSequence), expected = forward(interpreter, tokens);

  Elements prompt(tokens.begin(), tokens.begin() + kPromptLength);
  prompt.resize(2 * kChunk);
  for (int64_t start : {int64_t(0), kChunk}) {
    interpreter.set(generate::kPrompt, ArrayRef(prompt).slice(start, kChunk));
    interpreter.run(generate::kPrefillEntry);
  }
  for (int64_t position = kPromptLength; position < kSequence; ++position) {
    interpreter.set(generate::kCursor, {0, 0, double(position), tokens[position]});
    interpreter.run(generate::kDecodeEntry);
    EXPECT_LT(largestDifference(interpreter.get(generate::kLogits),
                                ArrayRef(expected).slice(position * kVocabulary, kVocabulary)),
              1e-12);
  }
}

// The interpreter is given the stored values and the scales; the wide model gets their products.
TEST_P(Transformer, Fp8ScalesMeetTheirChannels) {
  Model wide = build(6), narrow = build(6);
  Interpreter reference(*wide.module);
  setRandomWeights(*wide.module, reference);
  ASSERT_TRUE(succeeded(encodeWeights(*narrow.module, {findEncoding("fp8")})));
  ASSERT_TRUE(succeeded(mlir::verify(*narrow.module)));
  for (BufferOp buffer : wide.module->getOps<BufferOp>()) {
    if (!buffer.isWeight())
      continue;
    std::string name = buffer.getSymName().str();
    Elements values = reference.get(name);
    HostTensor &tensor = narrow.weights[name] = HostTensor::fromFloats(
        buffer.getTensorType().getShape().vec(), std::vector<float>(values.begin(), values.end()));
    if (auto stored = narrow.module->lookupSymbol<BufferOp>(name); stored.getEncoding()) {
      EncodedWeight encoded = *encodeValues(narrow.weights, stored);
      tensor = encoded.stored;
      narrow.weights[stored.getScales()->str()] = *encoded.scales;
    }
  }

  Interpreter interpreter(*narrow.module);
  for (const auto &[name, tensor] : narrow.weights) {
    std::vector<float> stored = tensor.toFloats();
    Elements values(stored.begin(), stored.end());
    interpreter.set(name, values);
    if (tensor.type != ElementType::F8_E4M3)
      continue;
    Elements original = reference.get(name);
    for (int64_t index = 0; index < tensor.size(); ++index) {
      double scale = narrow.weights.at(name + ".$scale").at(index / tensor.shape.back());
      values[index] *= scale;
      // Three bits of mantissa, and subnormals 2^-9 apart.
      EXPECT_NEAR(values[index], original[index], std::fabs(original[index]) / 16 + scale / 1024);
    }
    reference.set(name, values);
  }
  EXPECT_EQ(narrow.weights.at("tokens.weight").type, ElementType::F8_E4M3);
  EXPECT_LT(largestDifference(forward(interpreter, someTokens(6)), forward(reference, someTokens(6))), 1e-12);
}

INSTANTIATE_TEST_SUITE_P(Architectures, Transformer, testing::ValuesIn(kArchitectures));

TEST_F(Transformer, ADeltaNetDecodesAsItRunsForward) {
  constexpr int64_t kSequence = 20;
  Model model = build(kSequence, "positions: none\ndelta_net: {heads: 4, key_heads: 2, key_size: 5, value_size: 3}");
  Interpreter interpreter(*model.module);
  setRandomWeights(*model.module, interpreter);
  Elements tokens = someTokens(kSequence), expected = forward(interpreter, tokens), decoded;
  for (int64_t position = 0; position < kSequence; ++position) {
    interpreter.set(generate::kCursor, {0, 0, double(position), tokens[position]});
    interpreter.run(generate::kDecodeEntry);
    llvm::append_range(decoded, interpreter.get(generate::kLogits));
  }
  EXPECT_LT(largestDifference(decoded, expected), 1e-10);
}

TEST_F(Transformer, ABidirectionalWindowReachesBothWaysAndNoFurther) {
  Model model = build(13, "attention: {heads: 2, kind: bidirectional, window: 2}");
  EXPECT_FALSE(model.causal);
  Interpreter interpreter(*model.module);
  setRandomWeights(*model.module, interpreter);
  Elements tokens = someTokens(13), before = forward(interpreter, tokens);
  tokens[6] = std::fmod(tokens[6] + 1, kVocabulary);
  Elements after = forward(interpreter, tokens);
  // Each of the two layers reaches one token further.
  for (int64_t position = 0; position < 13; ++position) {
    auto row = [&](ArrayRef<double> logits) { return logits.slice(position * kVocabulary, kVocabulary); };
    EXPECT_EQ(row(after) != row(before), std::abs(position - 6) <= 2) << position;
  }
}

} // namespace
} // namespace hlx::test
