// The typed keys and values at the start of a GGUF file.
#pragma once

#include "runtime/support/Files.h"

#include <map>
#include <set>

namespace hlx::gguf {

/// With the format's numbers.
enum class ValueType : uint8_t { U8, I8, U16, I16, U32, I32, F32, Bool, Text, List, U64, I64, F64 };

/// Bytes of one item in the file. Zero for a text or a list, which start with their length.
size_t itemBytes(ValueType type);

/// One item or a list of them, kept as the file's bytes, so that a vocabulary costs no memory and is written back as it
/// was read.
struct Value {
  /// Of the items, and so never List.
  ValueType type = ValueType::U32;
  bool isList = false;
  uint64_t count = 1;
  SharedBytes items;

  static Value of(uint32_t number);
  static Value of(float number);
  static Value ofFlag(bool flag);
  static Value ofText(std::string_view text);
  static Value listOf(std::span<const int32_t> numbers);
  static Value listOf(std::span<const float> numbers);
  static Value listOf(std::span<const std::string> texts);

  /// The items of any type but Text, else none.
  std::vector<double> numbers() const;
  /// The items of type Text, else none. They point into `items`.
  std::vector<std::string_view> texts() const;
};

using Metadata = std::map<std::string, Value, std::less<>>;

/// Typed access to metadata. A value of the wrong type or range reads as absent, and is recorded for status().
class MetadataReader {
public:
  explicit MetadataReader(const Metadata &metadata) : metadata(metadata) {}

  const Status &status() const { return firstProblem; }
  /// Records "`key` cause".
  void refuse(std::string_view key, const std::string &cause);
  /// Refuses a key that is absent.
  void require(std::string_view key);
  bool has(std::string_view key) const { return metadata.contains(key); }

  std::optional<std::string> text(std::string_view key);
  std::optional<bool> flag(std::string_view key);
  /// A list of equal numbers, one for each layer, reads as that number.
  std::optional<double> real(std::string_view key, double low, double high);
  std::optional<int64_t> integer(std::string_view key, int64_t low, int64_t high);
  /// Empty if the key is absent. A list of more than `limit` items is refused.
  std::vector<std::string_view> texts(std::string_view key, uint64_t limit);
  std::vector<double> numbers(std::string_view key, uint64_t limit);

  /// The keys that start with `prefix` and were never asked for.
  std::vector<std::string> unreadKeys(std::string_view prefix) const;

private:
  const Value *find(std::string_view key, bool wantsText, uint64_t limit);

  const Metadata &metadata;
  std::set<std::string> readKeys;
  Status firstProblem;
};

} // namespace hlx::gguf
