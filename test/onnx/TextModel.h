#pragma once

#include "runtime/support/Files.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <random>

namespace hlx::test {

/// A temporary `.onnxtxt` file around the text of one graph.
struct TextModel {
  explicit TextModel(const std::string &graph, int opset = 23, const std::string &producer = "test")
      : path(joined(testing::TempDir(), "hlx-", std::random_device()(), ".onnxtxt")) {
    std::string header =
        joined("<ir_version: 10, opset_import: [\"\": ", opset, "], producer_name: \"", producer, "\">");
    EXPECT_TRUE(writeFile(path, joined(header, " main ", graph)).ok());
  }
  TextModel(const TextModel &) = delete;
  ~TextModel() { std::filesystem::remove(path); }

  std::string path;
};

} // namespace hlx::test
