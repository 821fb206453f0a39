#include "runtime/generate/TextStream.h"

#include <gtest/gtest.h>

namespace hlx {
namespace {

TEST(TextStream, HoldsACharacterBackUntilItIsWhole) {
  TextStream stream;
  EXPECT_EQ(stream.append("a\xF0\x9F"), "a");
  EXPECT_EQ(stream.append("\x98"), "");
  EXPECT_EQ(stream.append("\x80\xC3\xA9\xE2"), "😀é");
  EXPECT_EQ(stream.finish(), "\uFFFD");
  EXPECT_EQ(stream.finish(), "");
}

TEST(TextStream, ReplacesEachMalformedSequence) {
  EXPECT_EQ(TextStream().append("\x80x\xE2\x82y\xFF"), "\uFFFDx\uFFFDy\uFFFD");
  // An overlong form, a surrogate, and a code past U+10FFFF.
  EXPECT_EQ(TextStream().append("\xC0\xAF"), "\uFFFD\uFFFD");
  EXPECT_EQ(TextStream().append("\xED\xA0\x80"), "\uFFFD\uFFFD\uFFFD");
  EXPECT_EQ(TextStream().append("\xF4\x90\x80\x80"), "\uFFFD\uFFFD\uFFFD\uFFFD");
}

TEST(TextStream, KeepsEscapeSequencesFromATerminal) {
  EXPECT_EQ(TextStream(true).append("\x1B[2J\xC2\x9B\t£\n"), "\uFFFD[2J\uFFFD\t£\n");
  EXPECT_EQ(TextStream(false).append("\x1B[2J"), "\x1B[2J");
}

} // namespace
} // namespace hlx
