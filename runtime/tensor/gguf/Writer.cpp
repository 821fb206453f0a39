#include "runtime/support/Text.h"
#include "runtime/tensor/gguf/File.h"
#include "runtime/tensor/gguf/Format.h"

#include <algorithm>

namespace hlx::gguf {
namespace {

/// Enough values to keep every core busy.
constexpr int64_t kValuesAtOnce = 1 << 24;

template <typename Number>
void appendNumber(std::string &header, Number number) {
  header.append(reinterpret_cast<const char *>(&number), sizeof number);
}

void appendName(std::string &header, std::string_view name) {
  appendNumber<uint64_t>(header, name.size());
  header += name;
}

void appendValue(std::string &header, const Value &value) {
  if (value.isList)
    appendNumber(header, uint32_t(ValueType::List));
  appendNumber(header, uint32_t(value.type));
  if (value.isList)
    appendNumber(header, value.count);
  header += value.items.text();
}

Result<std::string> describeHeader(const Metadata &metadata, const std::vector<LazyTensor> &tensors,
                                   uint64_t alignment) {
  std::string header(kMagic);
  appendNumber(header, kVersion);
  appendNumber<uint64_t>(header, tensors.size());
  appendNumber<uint64_t>(header, metadata.size());
  for (const auto &[key, value] : metadata) {
    appendName(header, key);
    appendValue(header, value);
  }
  uint64_t offset = 0;
  for (const LazyTensor &tensor : tensors) {
    std::optional<uint32_t> type = numberOfType(tensor.type);
    std::optional<uint64_t> bytes = checkedBytes(tensor.shape, tensor.type);
    if (!type || !bytes || tensor.shape.size() > kMaxRank)
      return Status::error("GGUF cannot hold ", inQuotes(tensor.name), " as ", typeName(tensor.type),
                           describeShape(tensor.shape));
    appendName(header, tensor.name);
    appendNumber(header, uint32_t(tensor.shape.size()));
    for (size_t axis = tensor.shape.size(); axis-- > 0;)
      appendNumber(header, tensor.shape[axis]);
    appendNumber(header, *type);
    appendNumber(header, offset);
    offset += roundedUp(*bytes, alignment);
  }
  header.resize(roundedUp(header.size(), alignment));
  return header;
}

Status writeTensor(AtomicFile &output, const LazyTensor &tensor, uint64_t alignment) {
  HLX_ASSIGN(HostTensor values, tensor.fetch());
  if (values.shape != tensor.shape)
    return Status::error("tensor ", inQuotes(tensor.name), " does not have its shape ", describeShape(tensor.shape));
  int64_t rows = values.size() == 0 ? 0 : values.rowCount();
  for (int64_t first = 0, count = 0; first < rows; first += count) {
    count = std::clamp<int64_t>(kValuesAtOnce / (values.size() / rows), 1, rows - first);
    Result<HostTensor> piece = values.rows(first, count).convertedTo(tensor.type);
    if (!piece.ok())
      return Status::error("cannot write tensor ", inQuotes(tensor.name), ": ", piece.status().message());
    HLX_TRY(output.write(piece->data.bytes));
  }
  uint64_t bytes = storedBytes(tensor.type, values.size());
  return output.write(std::string(roundedUp(bytes, alignment) - bytes, '\0'));
}

} // namespace

Status writeFile(const std::string &path, const Metadata &metadata, const std::vector<LazyTensor> &tensors) {
  HLX_ASSIGN(uint64_t alignment, alignmentOf(metadata));
  HLX_ASSIGN(std::string header, describeHeader(metadata, tensors, alignment));
  HLX_ASSIGN(AtomicFile output, AtomicFile::create(path));
  HLX_TRY(output.write(header));
  for (const LazyTensor &tensor : tensors)
    HLX_TRY(writeTensor(output, tensor, alignment));
  return output.commit();
}

} // namespace hlx::gguf
