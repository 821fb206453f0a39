#include "compiler/frontend/spec/Spec.h"

#include <gtest/gtest.h>

namespace hlx::spec {
namespace {

using namespace transformer;

std::string withBasics(const std::string &rest) { return "layers: 4\nwidth: 32\n" + rest; }
std::string withHeads(const std::string &rest) { return withBasics("attention: {heads: 4}\n" + rest); }

const Attention &attentionOf(const Layer &layer) { return std::get<Attention>(layer.mixer); }

std::string refusal(const std::string &text) {
  Result<Spec> spec = parseSpec(text, "m.yaml");
  return spec.ok() ? "accepted" : spec.status().message();
}

TEST(Spec, FillsInDefaults) {
  Result<Spec> spec = parseSpec(withHeads(""), "folder/tiny.yaml");
  ASSERT_TRUE(spec.ok());
  EXPECT_EQ(spec->name, "tiny");
  EXPECT_EQ(spec->config.vocabulary, 260);
  EXPECT_EQ(std::get<Mlp>(spec->config.layers[3].feedForward).width, 128);
  EXPECT_EQ(attentionOf(spec->config.layers[3]).kvHeads, 4);
  EXPECT_EQ(attentionOf(spec->config.layers[3]).headSize, 8);
  EXPECT_TRUE(attentionOf(spec->config.layers[3]).qkvBias);
  EXPECT_FALSE(spec->config.tiedEmbeddings);
}

TEST(Spec, RepeatsListsOverTheLayers) {
  Result<Spec> spec = parseSpec(withBasics("attention: {heads: 4, head_size: [8, 16, 6], window: [5, 0]}"), "m.yaml");
  ASSERT_TRUE(spec.ok());
  std::vector<std::pair<int64_t, int64_t>> layers;
  for (const Layer &layer : spec->config.layers)
    layers.emplace_back(attentionOf(layer).headSize, attentionOf(layer).window);
  EXPECT_EQ(layers, (decltype(layers){{8, 5}, {16, 0}, {6, 5}, {8, 0}}));
}

TEST(Spec, ReadsFilesAsPeopleSaveThem) {
  std::string text = "Layers: 2\r\n\r\nwidth: \"32\"\r\nvocabulary: 50_257\r\ntie-embeddings: Yes\r\nattention:\r\n"
                     "  heads: &n 2\r\n  kv_heads: *n\r\nmlp: {activation: SwiGLU}\r\n"
                     "training:\r\n  learning_rate: 3e-4\r\n  steps: 1e3\r\n  data: my text.txt";
  std::string utf16 = "\xFF\xFE";
  for (char character : text)
    utf16 += {character, '\0'};
  for (const std::string &saved : {text, "\xEF\xBB\xBF" + text, utf16, "---\n" + text + "\n---\n"}) {
    Result<Spec> spec = parseSpec(saved, "/models/m.yaml");
    ASSERT_TRUE(spec.ok()) << spec.status().message();
    EXPECT_EQ(spec->config.layers.size(), 2U);
    EXPECT_EQ(attentionOf(spec->config.layers[0]).kvHeads, 2);
    EXPECT_EQ(spec->config.vocabulary, 50257);
    EXPECT_TRUE(spec->config.tiedEmbeddings && std::get<Mlp>(spec->config.layers[0].feedForward).gated);
    EXPECT_EQ(spec->training.learning_rate, 3e-4);
    EXPECT_EQ(spec->training.steps, 1000U);
    EXPECT_EQ(spec->training.data_file, "/models/my text.txt");
  }
}

TEST(Spec, NamesTheLineAndTheCause) {
  std::string manyAliases = "a: &a 1\nb: [";
  for (int index = 0; index < 2000; ++index)
    manyAliases += "*a,";
  const std::pair<std::string, std::string> cases[] = {
      {withHeads("widht: 3"), "m.yaml:4: unknown key `widht`; the nearest valid key is `width`"},
      {withHeads("vocab_size: 3"), "the nearest valid key is `vocabulary`"},
      {withHeads("mlp:\n  activaton: relu"),
       "m.yaml:5: unknown key `mlp.activaton`; the nearest valid key is `mlp.act"},
      {withHeads("Width: 64"), "m.yaml:4: duplicate key `width`, first given on line 2"},
      {withHeads("training:\n  learning_rate: 0,001"),
       "m.yaml:5: `training.learning_rate` must be a number, got `0,001`"},
      {withHeads("training: {steps: 5.000}"), "must be a whole number"},
      {withHeads("training: {dropout: 1}"), "must be below 1"},
      {withHeads("training: {learning_rate: .nan}"), "must be a number"},
      {withHeads("training: {steps: 1, epochs: 1}"), "keep one"},
      {withHeads("vocabulary: 99999999999999999999"), "must be between 1 and"},
      {withHeads("norm: batch"), "must be one of layer, rms; got `batch`"},
      {withHeads("norm:"), "`norm` has no value"},
      {withHeads("rotary_base: 100"), "has no effect"},
      {withHeads("mlp: {experts: 2, experts_per_token: 3}"), "must be between 1 and 2"},
      {withHeads("---\nlayers: 2"), "expected one YAML document"},
      {withBasics("attention: {heads: 5}"), "m.yaml:3: `attention.heads` is 5, which does not divide the width, 32"},
      {withBasics("attention: {heads: 4, kv_heads: 3}"), "does not divide the 4 heads"},
      {withBasics("positions: rotary\nattention: {heads: 4, head_size: 3}"), "need an even size"},
      {withBasics("attention: {heads: 4, window: [1, 2, 3, 4, 5]}"), "has 5 values for 4 layers"},
      {withBasics(""), "`attention.heads` is missing"},
      {"layers: 1\rwidth: 8\rnorm: batch", "m.yaml:3: `norm`"},
      {withBasics("attention:\n\theads: 4"), "not tabs"},
      {"layers:\u00A01\nwidth: 8", "no-break space"},
      {"width: 8", "`layers` is missing"},
      {"# nothing\n", "the spec is empty"},
      {"just text", "must be a map"},
      {",", "m.yaml:1: "},
      {"a: &a [*a]", "an alias stands inside"},
      {manyAliases + "]", "more than 1024 aliases"},
      {std::string(100000, '['), "nested more than 16 levels"},
  };
  for (const auto &[text, cause] : cases)
    EXPECT_NE(refusal(text).find(cause), std::string::npos) << "expected: " << cause << "\ngot: " << refusal(text);
}

TEST(Sizes, AreRefusedBeforeTheyOverflow) {
  Result<Spec> spec = parseSpec(withHeads(""), "m.yaml");
  ASSERT_TRUE(spec.ok());
  spec->config.positionLimit = 64;
  EXPECT_TRUE(checkSizes(spec->config, {8, 64, 64}).ok());
  EXPECT_FALSE(checkSizes(spec->config, {8, 65, 64}).ok());
  EXPECT_FALSE(checkSizes(spec->config, {0, 64, 64}).ok());
  EXPECT_FALSE(checkSizes(spec->config, {kMaxExtent, 64, 64}).ok());
}

} // namespace
} // namespace hlx::spec
