#include "compiler/backend/codegen/Index.h"

#include <gtest/gtest.h>

#include <random>

namespace hlx {
namespace {

TEST(Index, ReshapesOfKnownRangesCancel) {
  Index row = Index::variable("row", 12), column = Index::variable("column", 64);
  Index flat = row * 64 + column;
  EXPECT_EQ(flat / 64, row);
  EXPECT_EQ(flat % 64, column);
  EXPECT_EQ((flat / 128).text(), "(row / 2u)");
  EXPECT_EQ((flat / 128 / 3).text(), "(row / 6u)");
}

TEST(Index, LanesSurviveAlignedDivisions) {
  Index flat = Index::vector("vector", 1000);
  EXPECT_FALSE((flat / 64).hasLane());
  EXPECT_TRUE((flat % 64).isContiguous());
  EXPECT_TRUE((flat % 64).atLane(0).isMultipleOf(4));
  EXPECT_FALSE((flat % 7).isContiguous());
}

// The lane is the one variable that can be given a value, so expressions in it can be checked against plain arithmetic.
TEST(Index, SimplificationKeepsValues) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    Index index = Index::lane();
    std::array<int64_t, kLanes> values{0, 1, 2, 3};
    for (int step = 0; step < 6; ++step) {
      int64_t number = 1 + int64_t(random() % 12), top = index.max() + number;
      int kind = int(random() % 5);
      index = kind == 0   ? index * number + Index::lane()
              : kind == 1 ? index + number
              : kind == 2 ? index / number
              : kind == 3 ? index % number
                          : Index(top) - index;
      for (int64_t lane = 0; lane < kLanes; ++lane) {
        int64_t &value = values[lane];
        value = std::array{value * number + lane, value + number, value / number, value % number, top - value}[kind];
        ASSERT_EQ(index.atLane(lane).offset(), value) << index.text();
        ASSERT_LE(index.min(), value);
        ASSERT_GE(index.max(), value);
      }
    }
  }
}

} // namespace
} // namespace hlx
