#include "runtime/train/Recipe.h"
#include "runtime/train/LossCurve.h"

#include <gtest/gtest.h>

namespace hlx::train {
namespace {

/// Over a plan with nanoGPT's recipe.
Result<Recipe> recipeWith(const Flags &flags) {
  plan::TrainingDefaultsT defaults;
  defaults.learning_rate = 1e-3;
  defaults.min_learning_rate = 1e-4;
  defaults.schedule = plan::Schedule::Cosine;
  defaults.warmup_steps = 100;
  defaults.weight_decay = 0.1;
  defaults.steps = 5000;
  defaults.validation_split = 0.1;
  flatbuffers::FlatBufferBuilder builder;
  builder.Finish(plan::TrainingDefaults::Pack(builder, &defaults));
  return Recipe::from(flatbuffers::GetRoot<plan::TrainingDefaults>(builder.GetBufferPointer()), flags);
}

TEST(Recipe, WarmsUpAndDecays) {
  const Recipe cosine = *recipeWith({}), linear = *recipeWith({{"schedule", "Linear"}});
  EXPECT_DOUBLE_EQ(cosine.learningRateAt(1, 400), 1e-5);
  EXPECT_DOUBLE_EQ(cosine.learningRateAt(100, 400), 1e-3);
  EXPECT_DOUBLE_EQ(cosine.learningRateAt(200, 400), 1e-4 + 0.75 * 9e-4);
  EXPECT_DOUBLE_EQ(linear.learningRateAt(200, 400), 7e-4);
  EXPECT_DOUBLE_EQ(cosine.learningRateAt(400, 400), 1e-4);
  EXPECT_DOUBLE_EQ(cosine.learningRateAt(900, 400), 1e-4);
  EXPECT_DOUBLE_EQ(recipeWith({{"warmup", "0"}})->learningRateAt(1, 1), 1e-3);
  EXPECT_DOUBLE_EQ(recipeWith({{"schedule", "constant"}})->learningRateAt(400, 400), 1e-3);
}

TEST(Recipe, FlagsOverruleThePlanAndWhatOtherFlagsImply) {
  EXPECT_DOUBLE_EQ(recipeWith({{"lr", "2e-5"}})->minLearningRate, 2e-6);
  EXPECT_EQ(recipeWith({{"lr", "2e-5"}, {"min-lr", "0"}})->minLearningRate, 0);
  EXPECT_EQ(recipeWith({{"optimizer", "SGD"}})->beta1, 0);
  EXPECT_EQ(recipeWith({{"optimizer", "sgd"}, {"momentum", "0.5"}})->beta1, 0.5);
  EXPECT_EQ(recipeWith({{"optimizer", "adam"}})->weightDecay, 0);
  EXPECT_EQ(recipeWith({{"val-data", "v.txt"}})->validationSplit, 0);
  const Recipe shortened = *recipeWith({{"epochs", "1_000"}});
  EXPECT_EQ(shortened.length.epochs, 1000U);
  EXPECT_FALSE(shortened.length.steps);
  EXPECT_EQ(shortened.plannedLength.steps, 5000U);
}

TEST(Recipe, RefusesValuesOutOfRange) {
  const Flags::value_type cases[] = {{"lr", "nan"},    {"lr", "1e99"},          {"lr", "0,5"},
                                     {"lr", "-1"},     {"dropout", "1"},        {"steps", "-1"},
                                     {"steps", "1.5"}, {"steps", "9999999999"}, {"accumulate", "0"},
                                     {"data", ""},     {"schedule", "step"},    {"min-lr", "1"}};
  for (const auto &flag : cases)
    EXPECT_FALSE(recipeWith({flag}).ok()) << flag.first << " " << flag.second;
  EXPECT_FALSE(Recipe::from(nullptr, {{"min-lr", "0"}}).ok());
}

TEST(Recipe, NewFlagsReplaceStoredOnesAndTheirRivals) {
  EXPECT_EQ(mergeFlags({{"steps", "9"}, {"lr", "1"}, {"clip", "2"}}, {{"epochs", "3"}, {"lr", "4"}}),
            (Flags{{"epochs", "3"}, {"lr", "4"}, {"clip", "2"}}));
}

TEST(LossCurve, AveragesALongRunInBoundedMemory) {
  LossCurve curve;
  for (uint64_t step = 1; step <= 1'000'000; ++step)
    curve.training.add(step, 2.0 * step);
  EXPECT_LE(curve.training.points().size(), 1024U);
  EXPECT_GE(curve.training.points().size(), 512U);
  for (const auto &point : curve.training.points())
    EXPECT_NEAR(point.value, 2 * point.step, 1e-3);
}

TEST(LossCurve, KeepsItsTitleAsTextAndDrawsAnyRange) {
  LossCurve curve;
  for (double loss : {0.0, 0.0, 3e38}) {
    const std::string svg = curve.toSvg("<script>&");
    EXPECT_NE(svg.find("&lt;script&gt;&amp;"), std::string::npos);
    EXPECT_EQ(svg.find("nan"), std::string::npos);
    curve.training.add(1, loss);
  }
}

} // namespace
} // namespace hlx::train
