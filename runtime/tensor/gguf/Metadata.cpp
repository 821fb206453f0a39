#include "runtime/tensor/gguf/Metadata.h"

#include "runtime/support/Text.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace hlx::gguf {
namespace {

/// Far more than any model's layers.
constexpr uint64_t kLongestLayerList = 1 << 16;

template <typename Number>
Value fromNumbers(ValueType type, bool isList, std::span<const Number> numbers) {
  return {type, isList, numbers.size(), SharedBytes::copyOf(numbers.data(), numbers.size_bytes())};
}

template <typename Number>
std::vector<double> widened(const Value &value) {
  std::vector<double> numbers(value.count);
  for (size_t index = 0; index < numbers.size(); ++index) {
    Number number;
    std::memcpy(&number, value.items.bytes.data() + index * sizeof number, sizeof number);
    numbers[index] = double(number);
  }
  return numbers;
}

} // namespace

size_t itemBytes(ValueType type) {
  constexpr size_t kBytes[] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
  return kBytes[size_t(type)];
}

Value Value::of(uint32_t number) { return fromNumbers<uint32_t>(ValueType::U32, false, {&number, 1}); }
Value Value::of(float number) { return fromNumbers<float>(ValueType::F32, false, {&number, 1}); }
Value Value::ofFlag(bool flag) { return fromNumbers<bool>(ValueType::Bool, false, {&flag, 1}); }
Value Value::listOf(std::span<const int32_t> numbers) { return fromNumbers(ValueType::I32, true, numbers); }
Value Value::listOf(std::span<const float> numbers) { return fromNumbers(ValueType::F32, true, numbers); }

Value Value::ofText(std::string_view text) {
  Value value = listOf(std::vector{std::string(text)});
  value.isList = false;
  return value;
}

Value Value::listOf(std::span<const std::string> texts) {
  std::string bytes;
  for (const std::string &text : texts) {
    uint64_t length = text.size();
    bytes.append(reinterpret_cast<const char *>(&length), sizeof length).append(text);
  }
  return {ValueType::Text, true, texts.size(), SharedBytes::copyOf(bytes.data(), bytes.size())};
}

std::vector<double> Value::numbers() const {
  // clang-format off
  switch (type) {
  case ValueType::Bool:
  case ValueType::U8: return widened<uint8_t>(*this);
  case ValueType::I8: return widened<int8_t>(*this);
  case ValueType::U16: return widened<uint16_t>(*this);
  case ValueType::I16: return widened<int16_t>(*this);
  case ValueType::U32: return widened<uint32_t>(*this);
  case ValueType::I32: return widened<int32_t>(*this);
  case ValueType::U64: return widened<uint64_t>(*this);
  case ValueType::I64: return widened<int64_t>(*this);
  case ValueType::F32: return widened<float>(*this);
  case ValueType::F64: return widened<double>(*this);
  default: return {};
  }
  // clang-format on
}

std::vector<std::string_view> Value::texts() const {
  std::vector<std::string_view> texts;
  for (std::string_view rest = items.text(); type == ValueType::Text && !rest.empty();) {
    uint64_t length = 0;
    std::memcpy(&length, rest.data(), sizeof length);
    texts.push_back(rest.substr(sizeof length, length));
    rest.remove_prefix(sizeof length + length);
  }
  return texts;
}

void MetadataReader::refuse(std::string_view key, const std::string &cause) {
  if (firstProblem.ok())
    firstProblem = Status::error("`", printable(key), "` ", cause);
}

void MetadataReader::require(std::string_view key) {
  if (!has(key))
    refuse(key, "is missing");
}

const Value *MetadataReader::find(std::string_view key, bool wantsText, uint64_t limit) {
  auto found = metadata.find(key);
  if (found == metadata.end())
    return nullptr;
  readKeys.emplace(key);
  const Value &value = found->second;
  if ((value.type == ValueType::Text) != wantsText)
    refuse(key, wantsText ? "is a number, but must be text" : "is text, but must be a number");
  else if (value.count > limit)
    refuse(key, joined("has ", value.count, " values, and the limit is ", limit));
  else
    return &value;
  return nullptr;
}

std::vector<std::string_view> MetadataReader::texts(std::string_view key, uint64_t limit) {
  const Value *value = find(key, true, limit);
  return value ? value->texts() : std::vector<std::string_view>();
}

std::vector<double> MetadataReader::numbers(std::string_view key, uint64_t limit) {
  const Value *value = find(key, false, limit);
  return value ? value->numbers() : std::vector<double>();
}

std::optional<std::string> MetadataReader::text(std::string_view key) {
  std::vector<std::string_view> items = texts(key, 1);
  return items.empty() ? std::nullopt : std::optional(std::string(items.front()));
}

std::optional<bool> MetadataReader::flag(std::string_view key) {
  std::optional<int64_t> number = integer(key, 0, 1);
  return number ? std::optional(*number == 1) : std::nullopt;
}

std::optional<double> MetadataReader::real(std::string_view key, double low, double high) {
  std::vector<double> items = numbers(key, kLongestLayerList);
  if (items.empty())
    return std::nullopt;
  if (!(items.front() >= low && items.front() <= high))
    refuse(key, joined("is ", items.front(), ", but must be from ", low, " to ", high));
  else if (std::ranges::count(items, items.front()) != std::ssize(items))
    refuse(key, "differs between layers, which is not supported");
  else
    return items.front();
  return std::nullopt;
}

std::optional<int64_t> MetadataReader::integer(std::string_view key, int64_t low, int64_t high) {
  std::optional<double> number = real(key, double(low), double(high));
  if (number && *number == std::trunc(*number))
    return int64_t(*number);
  if (number)
    refuse(key, joined("is ", *number, ", but must be a whole number"));
  return std::nullopt;
}

std::vector<std::string> MetadataReader::unreadKeys(std::string_view prefix) const {
  std::vector<std::string> keys;
  for (const auto &[key, value] : metadata)
    if (key.starts_with(prefix) && !readKeys.contains(key))
      keys.push_back(key);
  return keys;
}

} // namespace hlx::gguf
