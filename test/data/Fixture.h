#pragma once

#include "runtime/data/DataFiles.h"
#include "runtime/tensor/Safetensors.h"
#include "test/support/Expect.h"

#include <cstdlib>

namespace hlx::data {

using namespace std::string_literals;
using test::must;
using Row = std::vector<int32_t>;
using Rows = std::map<std::string, Row>;
inline constexpr int32_t kNo = -100;

template <typename T>
std::string bytesOf(const std::vector<T> &values) {
  return std::string(SharedBytes::adopt(values).text());
}

/// A model with one row of four tokens.
class DataTest : public testing::Test {
protected:
  void SetUp() override { ::setenv("HLX_CACHE_DIR", (folder / "cache").c_str(), 1); }

  std::string write(const std::string &name, const std::string &contents) {
    must(writeFile(folder / name, contents));
    return folder / name;
  }
  std::string writeTensors(const NamedTensors &tensors) {
    must(writeSafetensors(folder / "t.safetensors", {tensors}));
    return folder / "t.safetensors";
  }
  LoadedData load(const std::string &path, double heldOut = 0) { return must(loadData(path, heldOut, consumer)); }
  Rows fill(const Dataset &dataset, Dataset::Example example, bool isFiller = false) {
    Rows rows;
    std::vector<std::span<std::byte>> batch;
    batch.reserve(consumer.inputs.size());
    for (const BatchInput &input : consumer.inputs)
      batch.push_back(std::as_writable_bytes(std::span(rows[input.name] = Row(elementCount(input.shape), 777))));
    EXPECT_TRUE(dataset.fill(example, 0, isFiller, batch).ok());
    return rows;
  }
  std::vector<Row> all(const Dataset &dataset, const std::string &input) {
    std::vector<Row> rows(dataset.size());
    for (size_t i = 0; i < rows.size(); ++i)
      rows[i] = fill(dataset, dataset.inOrder(i))[input];
    return rows;
  }
  std::vector<Row> labelsOf(const std::string &name, const std::string &contents) {
    return all(*load(write(name, contents)).main, "labels");
  }
  void expectRefusal(const std::string &path, const std::string &cause, double heldOut = 0) {
    EXPECT_TRUE(test::failsWith(loadData(path, heldOut, consumer), cause));
  }
  bool wasNoted(const std::string &text) { return std::exchange(notes, "").find(text) != std::string::npos; }

  test::ScratchFolder folder;
  std::string notes;
  DataConsumer consumer{
      .inputs = {{"input_ids", ElementType::I32, {1, 4}, 260}, {"labels", ElementType::I32, {1, 4}, 260}},
      .notify = [this](const std::string &note) { notes += note + "\n"; }};
};

} // namespace hlx::data
