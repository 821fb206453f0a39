// Gives the rows of a Parquet file as the JSON that they were most likely made from.
#include "runtime/data/files/ParquetInterface.h"

#include <arrow/array.h>
#include <arrow/io/memory.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/util/utf8.h>
#include <nlohmann/json.hpp>
#include <parquet/arrow/reader.h>
#include <parquet/exception.h>
#include <parquet/metadata.h>

namespace hlx::parquet_plugin {
namespace {

using Json = nlohmann::ordered_json;

constexpr int64_t kRowsAtATime = 64;
constexpr int64_t kMaxRowGroupBytes = int64_t(4) << 30;
/// An optional list counts as two, so this is above the hundred levels that a record may have.
constexpr int kMaxDefinitionLevel = 250;

Json toJson(const arrow::Array &array, int64_t index);

/// A struct has every field that any row uses, and a chat template would take `tool_calls: null` for a call. Only a
/// message's `content` is null on purpose.
Json objectOf(const arrow::StructArray &array, int64_t index) {
  Json object = Json::object();
  for (int field = 0; field < array.num_fields(); ++field) {
    const std::string &name = array.type()->field(field)->name();
    if (Json value = toJson(*array.field(field), index); !value.is_null() || name == "content")
      object[name] = std::move(value);
  }
  return object;
}

Json listOf(const arrow::Array &items) {
  Json list = Json::array();
  for (int64_t index = 0; index < items.length(); ++index)
    list.push_back(toJson(items, index));
  return list;
}

Json objectOfMap(const arrow::Array &pairs) {
  Json object = Json::object();
  for (const Json &pair : listOf(pairs))
    object[pair.front().is_string() ? pair.front().get<std::string>() : pair.front().dump()] =
        pair.size() > 1 ? pair.back() : Json();
  return object;
}

Json toJson(const arrow::Array &array, int64_t index) {
  const arrow::Type::type type = array.type_id();
  if (array.IsNull(index))
    return nullptr;
  if (type == arrow::Type::STRUCT)
    return objectOf(static_cast<const arrow::StructArray &>(array), index);
  if (type == arrow::Type::DICTIONARY) {
    const auto &coded = static_cast<const arrow::DictionaryArray &>(array);
    return toJson(*coded.dictionary(), coded.GetValueIndex(index));
  }

  PARQUET_ASSIGN_OR_THROW(const std::shared_ptr<arrow::Scalar> scalar, array.GetScalar(index));
  if (const auto *list = dynamic_cast<const arrow::BaseListScalar *>(scalar.get()))
    return type == arrow::Type::MAP ? objectOfMap(*list->value) : listOf(*list->value);
  if (const auto *bytes = dynamic_cast<const arrow::BaseBinaryScalar *>(scalar.get()))
    // Old writers store text as plain bytes. Other bytes, such as a picture's, are no part of a record.
    return arrow::is_string(type) || arrow::util::ValidateUTF8(bytes->view()) ? Json(bytes->view()) : Json();
  if (type == arrow::Type::BOOL || arrow::is_numeric(type)) {
    const Json number = Json::parse(scalar->ToString(), nullptr, false);
    return number.is_discarded() ? Json() : number;
  }
  return scalar->ToString();
}

void checkLimits(const parquet::FileMetaData &file) {
  for (int column = 0; column < file.num_columns(); ++column)
    if (file.schema()->Column(column)->max_definition_level() > kMaxDefinitionLevel)
      throw std::runtime_error("a column nests too deeply");
  for (int group = 0; group < file.num_row_groups(); ++group)
    if (file.RowGroup(group)->total_byte_size() > kMaxRowGroupBytes)
      throw std::runtime_error("a row group has more than 4 GiB; write the file with smaller ones");
}

} // namespace

class Reader {
public:
  Reader(const char *bytes, size_t size)
      : contents(std::make_shared<arrow::Buffer>(reinterpret_cast<const uint8_t *>(bytes), size)) {}

  const char *nextRow() try {
    if (!batches)
      start();
    while (!rows || nextIndex == rows->length()) {
      PARQUET_ASSIGN_OR_THROW(const std::shared_ptr<arrow::RecordBatch> batch, batches->Next());
      if (!batch)
        return nullptr;
      PARQUET_THROW_NOT_OK(batch->ValidateFull());
      PARQUET_ASSIGN_OR_THROW(rows, batch->ToStructArray());
      nextIndex = 0;
    }
    // At the top a null stays, so that the refusal of a record can name it.
    Json record = Json::object();
    for (int field = 0; field < rows->num_fields(); ++field)
      record[rows->type()->field(field)->name()] = toJson(*rows->field(field), nextIndex);
    ++nextIndex;
    return (row = record.dump()).c_str();
  } catch (const std::exception &error) {
    failure = error.what();
    return nullptr;
  }

  std::optional<std::string> failure;

private:
  void start() {
    arrow::util::InitializeUTF8();
    PARQUET_ASSIGN_OR_THROW(file, parquet::arrow::OpenFile(std::make_shared<arrow::io::BufferReader>(contents),
                                                           arrow::system_memory_pool()));
    checkLimits(*file->parquet_reader()->metadata());
    file->set_batch_size(kRowsAtATime);
    PARQUET_ASSIGN_OR_THROW(batches, file->GetRecordBatchReader());
  }

  std::shared_ptr<arrow::Buffer> contents;
  std::unique_ptr<parquet::arrow::FileReader> file;
  std::unique_ptr<arrow::RecordBatchReader> batches;
  std::shared_ptr<arrow::StructArray> rows;
  int64_t nextIndex = 0;
  std::string row;
};

extern "C" __attribute__((visibility("default"))) const Plugin *hlxParquetPlugin1() {
  static constexpr Plugin kPlugin{
      .open = [](const char *bytes, size_t size) { return new Reader(bytes, size); },
      .nextRow = [](Reader *reader) { return reader->nextRow(); },
      .failure = [](const Reader *reader) { return reader->failure ? reader->failure->c_str() : nullptr; },
      .close = [](Reader *reader) { delete reader; }};
  return &kPlugin;
}

} // namespace hlx::parquet_plugin
