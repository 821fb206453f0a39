#include "runtime/tensor/Safetensors.h"

#include "runtime/support/Text.h"

#define JSON_NO_IO
#include <nlohmann/json.hpp>

#include <cstring>
#include <set>

namespace hlx {
namespace {

using nlohmann::json;

/// The format's own limit.
constexpr uint64_t kLargestHeader = 100'000'000;
constexpr int kDeepestHeader = 8;
constexpr std::string_view kMetadataKey = "__metadata__";

struct ByteRange {
  uint64_t begin, end;
  auto operator<=>(const ByteRange &) const = default;
};

Result<json> parseHeader(std::string_view text) {
  // Guards against what the parser would accept in silence.
  Status flaw;
  std::set<std::string> names;
  auto inspect = [&](int depth, json::parse_event_t event, json &value) {
    if (depth > kDeepestHeader && flaw.ok())
      flaw = Status::error("its header is nested too deeply");
    if (depth == 1 && event == json::parse_event_t::key && !names.insert(value.get<std::string>()).second)
      flaw = Status::error("it has two tensors named ", inQuotes(value.get<std::string>()));
    // Nothing is kept from this pass: with a callback, the parser builds large objects in quadratic time.
    return flaw.ok() && (depth == 0 || event != json::parse_event_t::key);
  };
  std::ignore = json::parse(text, inspect, false);
  HLX_TRY(flaw);
  json header = json::parse(text, nullptr, false);
  if (!header.is_object())
    return Status::error("its header is not a JSON object");
  return header;
}

std::optional<Shape> readSizes(const json &entry, const char *key) {
  auto list = entry.find(key);
  if (list == entry.end() || !list->is_array())
    return std::nullopt;
  Shape sizes;
  for (const json &size : *list) {
    if (!size.is_number_unsigned() || size.get<uint64_t>() > INT64_MAX)
      return std::nullopt;
    sizes.push_back(size.get<int64_t>());
  }
  return sizes;
}

Result<HostTensor> readTensor(const json &entry, const SharedBytes &data, std::vector<ByteRange> &ranges) {
  std::optional<Shape> shape = readSizes(entry, "shape"), offsets = readSizes(entry, "data_offsets");
  auto dtype = entry.find("dtype");
  if (!shape || !offsets || offsets->size() != 2 || dtype == entry.end() || !dtype->is_string())
    return Status::error("needs a valid dtype, shape and data_offsets");
  const auto &types = plan::EnumValuesElementType();
  const auto *type = std::ranges::find(types, dtype->get<std::string>(), typeName);
  if (type == std::end(types) || isBlockType(*type))
    return Status::error("has the unsupported type ", inQuotes(dtype->get<std::string>()));

  std::optional<uint64_t> bytes = checkedBytes(*shape, elementBytes(*type));
  ByteRange range{uint64_t(offsets->front()), uint64_t(offsets->back())};
  if (!bytes)
    return Status::error("has a shape whose size overflows");
  if (range.end < range.begin || range.end - range.begin != *bytes)
    return Status::error("needs ", *bytes, " bytes, but its offsets are ", describeShape(*offsets));
  if (range.end > data.bytes.size())
    return Status::error("ends ", range.end - data.bytes.size(), " bytes after the file does; the file is truncated");
  ranges.push_back(range);
  return HostTensor{*type, std::move(*shape), data.slice(range.begin, *bytes)};
}

Status checkCoverage(std::vector<ByteRange> ranges, uint64_t dataBytes) {
  std::ranges::sort(ranges);
  ranges.push_back({dataBytes, dataBytes});
  uint64_t end = 0;
  for (ByteRange range : ranges) {
    if (range.begin != end)
      return Status::error(range.begin < end ? "two of its tensors overlap" : "it has bytes that belong to no tensor");
    end = range.end;
  }
  return {};
}

Result<SafetensorsFile> parse(const SharedBytes &bytes) {
  uint64_t headerBytes = 0;
  std::string_view text = bytes.text();
  if (text.size() <= sizeof headerBytes)
    return Status::error("it has only ", text.size(), " bytes");
  std::memcpy(&headerBytes, text.data(), sizeof headerBytes);
  text.remove_prefix(sizeof headerBytes);
  if (headerBytes > kLargestHeader)
    return Status::error(bytes.text().starts_with("PK") ? "it is a zip archive, such as torch.save writes"
                                                        : "it does not start with the length of a header");
  if (headerBytes > text.size())
    return Status::error("it is truncated inside its header");
  HLX_ASSIGN(json header, parseHeader(text.substr(0, headerBytes)));
  SharedBytes data = bytes.slice(sizeof headerBytes + headerBytes, text.size() - headerBytes);

  SafetensorsFile file;
  std::vector<ByteRange> ranges;
  for (const auto &[name, entry] : header.get_ref<const json::object_t &>()) {
    if (name != kMetadataKey) {
      Result<HostTensor> tensor = readTensor(entry, data, ranges);
      if (!tensor.ok())
        return Status::error("tensor ", inQuotes(name), " ", tensor.status().message());
      file.tensors[name] = std::move(*tensor);
    } else if (entry.is_object() && std::ranges::all_of(entry, &json::is_string)) {
      entry.get_to(file.metadata);
    } else if (!entry.is_null()) {
      return Status::error("its metadata is not a map of strings");
    }
  }
  HLX_TRY(checkCoverage(std::move(ranges), data.bytes.size()));
  return file;
}

std::string describeHeader(const std::vector<LazyTensor> &tensors, const std::map<std::string, std::string> &metadata) {
  std::string header = "{";
  auto addKey = [&](std::string_view key) { header += joined(header.back() == '{' ? "" : ",", jsonString(key), ":"); };
  if (!metadata.empty()) {
    addKey(kMetadataKey);
    header += "{";
    for (const auto &[key, value] : metadata) {
      addKey(key);
      header += jsonString(value);
    }
    header += "}";
  }
  uint64_t offset = 0;
  for (const LazyTensor &tensor : tensors) {
    uint64_t end = offset + elementCount(tensor.shape) * elementBytes(tensor.type);
    addKey(tensor.name);
    header += joined(R"({"dtype":")", typeName(tensor.type), R"(","shape":)", describeShape(tensor.shape),
                     R"(,"data_offsets":[)", offset, ",", end, "]}");
    offset = end;
  }
  header += "}";
  header.resize((header.size() + 7) / 8 * 8, ' ');
  return header;
}

} // namespace

Result<SafetensorsFile> parseSafetensors(const SharedBytes &bytes, const std::string &name) {
  Result<SafetensorsFile> file = parse(bytes);
  if (!file.ok())
    return Status::error(inQuotes(name), " is not a valid safetensors file: ", file.status().message());
  return file;
}

Result<SafetensorsFile> readSafetensors(const std::string &path) {
  HLX_ASSIGN(SharedBytes bytes, mapFile(path));
  return parseSafetensors(bytes, path);
}

Status writeSafetensors(const std::string &path, std::vector<LazyTensor> tensors,
                        const std::map<std::string, std::string> &metadata) {
  // The format has no block types.
  for (LazyTensor &tensor : tensors)
    if (isBlockType(tensor.type))
      tensor.type = ElementType::F32;
  // The widest types go first, which leaves every tensor aligned.
  std::ranges::stable_sort(tensors, std::greater(), [](const LazyTensor &tensor) { return elementBytes(tensor.type); });
  std::set<std::string> keys = {jsonString(kMetadataKey)};
  for (const LazyTensor &tensor : tensors)
    if (!keys.insert(jsonString(tensor.name)).second)
      return Status::error("cannot write ", inQuotes(path), ": the name ", inQuotes(tensor.name), " is taken");

  std::string header = describeHeader(tensors, metadata);
  uint64_t headerBytes = header.size();
  HLX_ASSIGN(AtomicFile output, AtomicFile::create(path));
  HLX_TRY(output.write(std::as_bytes(std::span(&headerBytes, 1))));
  HLX_TRY(output.write(header));
  for (const LazyTensor &tensor : tensors) {
    HLX_ASSIGN(HostTensor fetched, tensor.fetch());
    HLX_ASSIGN(HostTensor converted, fetched.convertedTo(tensor.type));
    if (converted.data.bytes.size() != elementCount(tensor.shape) * elementBytes(tensor.type))
      return Status::error("tensor ", inQuotes(tensor.name), " does not fill its shape ", describeShape(tensor.shape));
    HLX_TRY(output.write(converted.data.bytes));
  }
  return output.commit();
}

Status writeSafetensors(const std::string &path, const SafetensorsFile &file) {
  std::vector<LazyTensor> tensors;
  tensors.reserve(file.tensors.size());
  for (const auto &[name, tensor] : file.tensors)
    tensors.push_back({name, tensor.type, tensor.shape, [&tensor] { return Result(tensor); }});
  return writeSafetensors(path, std::move(tensors), file.metadata);
}

} // namespace hlx
