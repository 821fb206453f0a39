#include "runtime/support/Text.h"
#include "runtime/tensor/gguf/File.h"
#include "runtime/tensor/gguf/Format.h"

#include <algorithm>
#include <cstring>

namespace hlx::gguf {
namespace {

/// The largest models have some 60 keys, 2,000 tensors, 20 MB of header and 40 parts.
constexpr uint64_t kMaxKeys = 1 << 16, kMaxTensors = 1 << 16, kLargestHeader = 1 << 28, kMaxParts = 1024;
/// The format's own limit for a key.
constexpr uint64_t kLongestName = 65535;

/// Reads the header's fields in turn.
class Cursor {
public:
  explicit Cursor(const SharedBytes &bytes) : bytes(bytes) {}

  uint64_t position() const { return offset; }
  SharedBytes since(uint64_t start) const { return bytes.slice(start, offset - start); }

  Status skip(uint64_t count, uint64_t bytesEach = 1) {
    if (count > (bytes.bytes.size() - offset) / bytesEach)
      return Status::error("it is truncated or damaged: the field at byte ", offset, " runs past the end of the file");
    offset += count * bytesEach;
    return offset > kLargestHeader ? Status::error("its header passes the limit of ", describeBytes(kLargestHeader))
                                   : Status();
  }

  template <typename Number>
  Result<Number> number() {
    Number value;
    HLX_TRY(skip(sizeof value));
    std::memcpy(&value, bytes.bytes.data() + offset - sizeof value, sizeof value);
    return value;
  }

  Result<std::string_view> text() {
    HLX_ASSIGN(uint64_t length, number<uint64_t>());
    HLX_TRY(skip(length));
    return bytes.text().substr(offset - length, length);
  }

  Result<std::string> name() {
    HLX_ASSIGN(std::string_view found, text());
    if (found.empty() || found.size() > kLongestName)
      return Status::error("it is damaged: the name that ends at byte ", offset, " has ", found.size(), " bytes");
    return std::string(found);
  }

private:
  const SharedBytes &bytes;
  uint64_t offset = 0;
};

Status readVersion(Cursor &cursor) {
  HLX_TRY(cursor.skip(kMagic.size()));
  HLX_ASSIGN(uint32_t version, cursor.number<uint32_t>());
  if (version == kOldestVersion << 24 || version == kVersion << 24)
    return Status::error("it is big-endian; take the model's little-endian file");
  if (version < kOldestVersion || version > kVersion)
    return Status::error("it has version ", version, ", and versions ", kOldestVersion, " and ", kVersion, " are read");
  return {};
}

Result<uint64_t> readCount(Cursor &cursor, const char *what, uint64_t limit) {
  HLX_ASSIGN(uint64_t count, cursor.number<uint64_t>());
  if (count > limit)
    return Status::error("it claims ", count, " ", what, ", and the limit is ", limit);
  return count;
}

Result<ValueType> readValueType(Cursor &cursor, const std::string &key) {
  HLX_ASSIGN(uint32_t type, cursor.number<uint32_t>());
  if (type > uint32_t(ValueType::F64))
    return Status::error("the key ", inQuotes(key), " has the unknown type ", type);
  return ValueType(type);
}

Result<Value> readValue(Cursor &cursor, const std::string &key) {
  Value value;
  HLX_ASSIGN(value.type, readValueType(cursor, key));
  value.isList = value.type == ValueType::List;
  if (value.isList) {
    HLX_ASSIGN(value.type, readValueType(cursor, key));
    HLX_ASSIGN(value.count, cursor.number<uint64_t>());
  }
  if (value.type == ValueType::List)
    return Status::error("the key ", inQuotes(key), " holds lists in a list, which llama.cpp does not read either");
  uint64_t start = cursor.position();
  if (value.type != ValueType::Text)
    HLX_TRY(cursor.skip(value.count, itemBytes(value.type)));
  else
    for (uint64_t index = 0; index < value.count; ++index)
      HLX_TRY(cursor.text().status());
  value.items = cursor.since(start);
  return value;
}

/// A row of the table of tensors.
struct Entry {
  std::string name;
  ElementType type{};
  Shape shape;
  /// Within the data.
  uint64_t offset = 0, bytes = 0;

  template <typename... Parts>
  Status refusal(const Parts &...parts) const {
    return Status::error("tensor ", inQuotes(name), " ", parts...);
  }
};

Result<Entry> readEntry(Cursor &cursor) {
  Entry entry;
  HLX_ASSIGN(entry.name, cursor.name());
  HLX_ASSIGN(uint32_t rank, cursor.number<uint32_t>());
  if (rank > kMaxRank)
    return entry.refusal("has ", rank, " axes, and the limit is ", kMaxRank);
  entry.shape.resize(rank);
  for (uint32_t axis = rank; axis-- > 0;) {
    HLX_ASSIGN(entry.shape[axis], cursor.number<int64_t>());
  }
  HLX_ASSIGN(uint32_t typeNumber, cursor.number<uint32_t>());
  HLX_ASSIGN(entry.offset, cursor.number<uint64_t>());

  Result<ElementType> type = typeOfNumber(typeNumber);
  if (!type.ok())
    return entry.refusal(type.status().message());
  entry.type = *type;
  std::optional<uint64_t> bytes = checkedBytes(entry.shape, entry.type);
  if (!bytes)
    return entry.refusal("has the shape ", describeShape(entry.shape), ", which ", typeName(entry.type),
                         " cannot have");
  entry.bytes = *bytes;
  return entry;
}

Result<NamedTensors> locateTensors(std::vector<Entry> entries, const SharedBytes &data, uint64_t alignment) {
  std::ranges::sort(entries, {}, [](const Entry &entry) { return std::pair(entry.offset, entry.bytes); });
  NamedTensors tensors;
  uint64_t end = 0, size = data.bytes.size();
  for (const Entry &entry : entries) {
    if (entry.offset % alignment != 0)
      return entry.refusal("starts at ", entry.offset, ", which is not a multiple of ", alignment);
    if (entry.offset > size || entry.bytes > size - entry.offset)
      return Status::error("it is truncated: tensor ", inQuotes(entry.name), " ends after the file does");
    if (entry.offset < end)
      return entry.refusal("overlaps another");
    end = entry.offset + entry.bytes;
    if (!tensors.emplace(entry.name, HostTensor{entry.type, entry.shape, data.slice(entry.offset, entry.bytes)}).second)
      return Status::error("it has two tensors named ", inQuotes(entry.name));
  }
  return tensors;
}

Result<File> parse(const SharedBytes &bytes) {
  if (!bytes.text().starts_with(kMagic))
    return Status::error(bytes.bytes.empty() ? "it is empty" : "it does not start with the letters GGUF");
  Cursor cursor(bytes);
  HLX_TRY(readVersion(cursor));
  HLX_ASSIGN(uint64_t tensorCount, readCount(cursor, "tensors", kMaxTensors));
  HLX_ASSIGN(uint64_t keyCount, readCount(cursor, "keys", kMaxKeys));

  File file;
  for (uint64_t index = 0; index < keyCount; ++index) {
    HLX_ASSIGN(std::string key, cursor.name());
    HLX_ASSIGN(Value value, readValue(cursor, key));
    if (!file.metadata.emplace(key, std::move(value)).second)
      return Status::error("it has the key ", inQuotes(key), " twice");
  }
  std::vector<Entry> entries;
  while (entries.size() < tensorCount) {
    HLX_ASSIGN(entries.emplace_back(), readEntry(cursor));
  }
  HLX_ASSIGN(uint64_t alignment, alignmentOf(file.metadata));
  uint64_t size = bytes.bytes.size(), start = std::min(roundedUp(cursor.position(), alignment), size);
  HLX_ASSIGN(file.tensors, locateTensors(std::move(entries), bytes.slice(start, size - start), alignment));
  return file;
}

/// A file, and its place among the parts of a split one.
struct Part {
  File file;
  int64_t index = 0, count = 1;
  /// Of all parts together.
  std::optional<int64_t> tensorCount;

  /// How the name of a part ends.
  std::string ending(int64_t of) const { return formatted("-%05d-of-%05d.gguf", int(of + 1), int(count)); }
};

Result<Part> readPart(const std::string &path) {
  Part part;
  HLX_ASSIGN(SharedBytes bytes, mapFile(path));
  HLX_ASSIGN(part.file, parseFile(bytes, path));
  MetadataReader keys(part.file.metadata);
  // A file that was merged from parts has a count of zero.
  part.count = std::max<int64_t>(keys.integer("split.count", 0, kMaxParts).value_or(1), 1);
  part.index = keys.integer("split.no", 0, part.count - 1).value_or(0);
  part.tensorCount = keys.integer("split.tensors.count", 0, kMaxParts * kMaxTensors);
  if (!keys.status().ok())
    return Status::error(inQuotes(path), ": ", keys.status().message());
  std::erase_if(part.file.metadata, [](const auto &entry) { return entry.first.starts_with("split."); });
  return part;
}

Result<File> joinParts(const Part &given, const std::string &path) {
  std::string ending = given.ending(given.index);
  if (!path.ends_with(ending))
    return Status::error(inQuotes(path), " is one of ", given.count,
                         " parts; to find the others, its name must end in ", ending);
  File whole;
  for (int64_t index = 0; index < given.count; ++index) {
    std::string partPath = path.substr(0, path.size() - ending.size()) + given.ending(index);
    Result<Part> part = index == given.index ? given : readPart(partPath);
    if (!part.ok())
      return Status::error("part ", index + 1, " of ", given.count, ": ", part.status().message());
    // Only the first part describes the model.
    if (index == 0)
      whole.metadata = std::move(part->file.metadata);
    whole.tensors.merge(part->file.tensors);
    if (part->index != index || part->count != given.count || part->tensorCount != given.tensorCount ||
        !part->file.tensors.empty())
      return Status::error(inQuotes(partPath), " is not part ", index + 1, " of the same model as ", inQuotes(path));
  }
  if (given.tensorCount && *given.tensorCount != std::ssize(whole.tensors))
    return Status::error("the parts of ", inQuotes(path), " hold ", whole.tensors.size(), " tensors, but should hold ",
                         *given.tensorCount);
  return whole;
}

} // namespace

bool startsAsGguf(const std::string &path) {
  Result<SharedBytes> bytes = mapFile(path);
  return bytes.ok() && bytes->text().starts_with(kMagic);
}

Result<File> parseFile(const SharedBytes &bytes, const std::string &name) {
  Result<File> file = parse(bytes);
  if (!file.ok())
    return Status::error("cannot read ", inQuotes(name), " as GGUF: ", file.status().message());
  return file;
}

Result<File> readFile(const std::string &path) {
  HLX_ASSIGN(Part part, readPart(path));
  return part.count > 1 ? joinParts(part, path) : std::move(part.file);
}

} // namespace hlx::gguf
