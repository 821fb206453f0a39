// Every family against the logits of `transformers`, which test/peers/family_references.py wrote.
#include "compiler/frontend/huggingface/JsonObject.h"
#include "compiler/ir/Stacks.h"
#include "compiler/models/BuildModel.h"
#include "runtime/plan/GenerateProtocol.h"
#include "test/models/support/Models.h"

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <fstream>

namespace hlx::test {
namespace {

using nlohmann::json;
using namespace transformer;

constexpr int64_t kLength = 12, kMasked = 2, kTokenCount = 11;
/// `transformers` computes norms, rotations and softmax in f32, whatever the model's type.
constexpr double kTolerance = 2e-5;

json readTable(const std::string &name) { return json::parse(std::ifstream(HLX_FAMILIES_FOLDER + name)); }

std::vector<std::string> caseNames(const char *kind) {
  json cases = readTable("configs.json").at(kind);
  std::vector<std::string> names;
  for (const auto &item : cases.items())
    names.push_back(item.key());
  return names;
}

Architecture architectureOf(const std::string &name) {
  json table = readTable("configs.json"), config = table.at("common");
  config.update(table.at(table.at("classifiers").contains(name) ? "classifiers" : "language_models").at(name));
  Result<Architecture> architecture = readArchitecture(huggingface::JsonObject::of(config, name));
  if (!architecture.ok())
    throw std::runtime_error(architecture.status().message());
  applyPrefixes(architecture->config.names, architecture->prefixes.front());
  return *architecture;
}

/// Values that follow from each tensor's name, so a wrong name fails too.
void setPatternedWeights(ModuleOp module, Interpreter &interpreter) {
  for (BufferOp buffer : module.getOps<BufferOp>()) {
    if (buffer.getRole() != Role::Parameter)
      continue;
    Elements values;
    for (const std::string &name : storedNames(buffer)) {
      double phase = 0, mean = storedShape(buffer).size() == 1 ? 1 : 0;
      for (auto [position, letter] : llvm::enumerate(name))
        phase += double((position + 1) * letter);
      for (int64_t index = 0; index < elementCount(storedShape(buffer)); ++index)
        values.push_back(0.5 * std::sin(phase + 0.7 * double(index) * double(index)) + mean);
    }
    interpreter.set(buffer.getSymName(), values);
  }
}

class Family : public testing::TestWithParam<std::string> {
protected:
  Family() {
    for (int64_t index = 0; index < kLength; ++index)
      tokens.push_back(double((index * index + 3 * index / 2) % kTokenCount));
  }

  Model build(int64_t sequence) {
    return std::move(*buildModel(context, architectureOf(GetParam()).config, {1, sequence, kLength}, {}, {}));
  }

  Elements lastLogits(int64_t length) {
    Model model = build(length);
    Interpreter interpreter(*model.module);
    setPatternedWeights(*model.module, interpreter);
    interpreter.set("input_ids", ArrayRef(tokens).take_front(length));
    Elements mask(length), types(length);
    for (int64_t index = 0; index < length; ++index) {
      mask[index] = index < length - kMasked ? 1 : 0;
      types[index] = std::fmod(tokens[index], 2);
    }
    for (const auto &[name, values] : {std::pair("attention_mask", mask), std::pair("token_type_ids", types)})
      if (model.module->lookupSymbol(name))
        interpreter.set(name, values);
    interpreter.run("forward");
    Elements logits = interpreter.get("logits");
    return model.causal ? Elements(logits.end() - kTokenCount, logits.end()) : logits;
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  Elements tokens;
};

TEST_P(Family, GivesTheLogitsOfTransformers) {
  auto expected = readTable("logits.json").at(GetParam()).get<Elements>();
  EXPECT_LT(largestDifference(lastLogits(kLength), expected), kTolerance);
}

class CausalFamily : public Family {};

// The positions pass every window, and LongRoPE's original context.
TEST_P(CausalFamily, CachedDecodingGivesTheLogitsOfEachPrefix) {
  constexpr int64_t kPromptLength = 3;
  Model model = build(kLength);
  Interpreter interpreter(*model.module);
  setPatternedWeights(*model.module, interpreter);
  Elements prompt(tokens.begin(), tokens.begin() + kPromptLength);
  prompt.resize(kLength);
  size_t chunk = interpreter.get(generate::kPrompt).size();
  // The second time, the first has left its state behind.
  for (int time = 0; time < 2; ++time) {
    interpreter.set(generate::kCursor, {0, 0, 0, 0});
    for (size_t start = 0; start < kPromptLength; start += chunk) {
      interpreter.set(generate::kPrompt, ArrayRef(prompt).slice(start, chunk));
      interpreter.run(generate::kPrefillEntry);
    }
  }
  for (int64_t position = kPromptLength; position < kLength; ++position) {
    interpreter.set(generate::kCursor, {0, 0, double(position), tokens[position]});
    interpreter.run(generate::kDecodeEntry);
    EXPECT_LT(largestDifference(interpreter.get(generate::kLogits), lastLogits(position + 1)), 1e-12) << position;
  }
}

std::string nameOfCase(const testing::TestParamInfo<std::string> &test) { return test.param; }

INSTANTIATE_TEST_SUITE_P(LanguageModels, Family, testing::ValuesIn(caseNames("language_models")), nameOfCase);
INSTANTIATE_TEST_SUITE_P(Classifiers, Family, testing::ValuesIn(caseNames("classifiers")), nameOfCase);
INSTANTIATE_TEST_SUITE_P(LanguageModels, CausalFamily, testing::ValuesIn(caseNames("language_models")), nameOfCase);

} // namespace
} // namespace hlx::test
