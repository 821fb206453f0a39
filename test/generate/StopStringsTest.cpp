#include "runtime/generate/StopStrings.h"

#include <gtest/gtest.h>

namespace hlx {
namespace {

TEST(StopStrings, HoldsBackOnlyWhatMayStartOne) {
  StopStrings stops({"aab", "\n\n"});
  EXPECT_EQ(stops.append("xa"), "x");
  EXPECT_EQ(stops.append("aa"), "a");
  EXPECT_EQ(stops.append("c\n"), "aac");
  EXPECT_FALSE(stops.hasStopped());
  EXPECT_EQ(stops.finish(), "\n");
}

TEST(StopStrings, EndsBeforeTheEarliest) {
  StopStrings stops({"cd", "bc"});
  EXPECT_EQ(stops.append("ab"), "a");
  EXPECT_EQ(stops.append("cde"), "");
  EXPECT_TRUE(stops.hasStopped());
  EXPECT_EQ(stops.append("f") + stops.finish(), "");
}

} // namespace
} // namespace hlx
