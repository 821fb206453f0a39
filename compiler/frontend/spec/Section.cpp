#include "compiler/frontend/spec/Section.h"

#include "runtime/support/Text.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

#include <charconv>
#include <cmath>

namespace hlx::spec {
namespace {

using llvm::StringRef;

std::string canonical(StringRef word) {
  std::string result = word.trim().lower();
  llvm::replace(result, '-', '_');
  llvm::replace(result, ' ', '_');
  return result;
}

/// A user's text, cut to a length that suits a message.
std::string shown(StringRef text) {
  constexpr size_t kLongest = 60;
  return '`' + printable(text.take_front(kLongest)) + (text.size() > kLongest ? "...`" : "`");
}

std::string_view nearest(StringRef word, const std::vector<std::string_view> &names) {
  word = word.take_front(100);
  // `vocab` is nearer to `vocabulary` than its count of edits says.
  auto distance = [&](StringRef name) {
    auto shared = std::ranges::mismatch(word, name).in1 - word.begin();
    double edits = word.edit_distance(name);
    return shared >= 4 || word.contains(name) ? edits / 3 : edits;
  };
  return *std::ranges::min_element(names, {}, distance);
}

/// `5.000`, which is five thousand in much of the world.
bool hasThousandsPoint(StringRef text) {
  auto [whole, fraction] = text.split('.');
  return whole.size() <= 3 && fraction.size() == 3 && llvm::all_of(fraction, llvm::isDigit);
}

} // namespace

Section::Section(const YamlNode *node, std::string sectionName, const std::vector<std::string_view> &allowed,
                 Problems &problems)
    : name(std::move(sectionName)), problems(problems) {
  if (!node || node->kind == YamlNode::Kind::Null)
    return;
  line = node->line;
  if (node->kind != YamlNode::Kind::Map) {
    problems.add(line, joined(name.empty() ? "a spec" : shown(name), " must be a map with keys such as `",
                              allowed.front(), ": ...`"));
    return;
  }
  for (size_t index = 0; index + 1 < node->children.size(); index += 2) {
    const YamlNode &keyNode = *node->children[index];
    std::string key = canonical(keyNode.text);
    if (!llvm::is_contained(allowed, key))
      problems.add(keyNode.line, joined("unknown key ", shown(qualified(keyNode.text)), "; the nearest valid key is `",
                                        qualified(nearest(key, allowed)), '`'));
    else if (const Entry *earlier = find(key))
      problems.add(keyNode.line, joined("duplicate key `", qualified(key), "`, first given on line ", earlier->line));
    else
      entries.push_back({key, keyNode.line, node->children[index + 1].get()});
  }
}

Section Section::section(std::string_view key, const std::vector<std::string_view> &allowed) const {
  const Entry *entry = find(key);
  return {entry ? entry->value : nullptr, qualified(key), allowed, problems};
}

const Section::Entry *Section::find(std::string_view key) const {
  auto entry = std::ranges::find(entries, key, &Entry::key);
  return entry == entries.end() ? nullptr : &*entry;
}

void Section::refuse(std::string_view key, const std::string &cause) const {
  const Entry *entry = find(key);
  problems.add(entry ? entry->line : line, joined('`', qualified(key), "` ", cause));
}

void Section::forbid(std::initializer_list<std::string_view> keys, const std::string &reason) const {
  for (std::string_view key : keys)
    if (has(key))
      refuse(key, "has no effect " + reason);
}

std::optional<std::string> Section::scalar(std::string_view key, const YamlNode &node) const {
  if (node.kind == YamlNode::Kind::Scalar && !StringRef(node.text).trim().empty())
    return node.text;
  refuse(key, node.kind == YamlNode::Kind::List || node.kind == YamlNode::Kind::Map ? "must be a single value"
                                                                                    : "has no value");
  return std::nullopt;
}

std::optional<std::string> Section::text(std::string_view key) const {
  const Entry *entry = find(key);
  return entry ? scalar(key, *entry->value) : std::nullopt;
}

std::optional<size_t> Section::indexOf(std::string_view key, const std::vector<std::string_view> &names) const {
  std::optional<std::string> given = text(key);
  if (!given)
    return std::nullopt;
  if (auto found = llvm::find(names, canonical(*given)); found != names.end())
    return found - names.begin();
  refuse(key, joined("must be one of ", llvm::join(names, ", "), "; got ", shown(*given)));
  return std::nullopt;
}

std::optional<bool> Section::flag(std::string_view key) const {
  std::optional<size_t> index = indexOf(key, {"true", "false", "yes", "no", "on", "off"});
  return index ? std::optional(*index % 2 == 0) : std::nullopt;
}

std::optional<double> Section::number(std::string_view key, const YamlNode &node) const {
  std::optional<std::string> given = scalar(key, node);
  if (!given)
    return std::nullopt;
  StringRef unsignedText = StringRef(*given).trim();
  unsignedText.consume_front("+");
  std::string digits = unsignedText.str();
  std::erase(digits, '_');
  double value = 0;
  auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error == std::errc() && end == digits.data() + digits.size() && std::isfinite(value))
    return value;
  refuse(key, joined("must be a number, got ", shown(*given),
                     unsignedText.contains(',') ? "; a comma is ambiguous, so write 0.5 or 50_257" : ""));
  return std::nullopt;
}

std::optional<double> Section::real(std::string_view key, Range range) const {
  const Entry *entry = find(key);
  std::optional<double> value = entry ? number(key, *entry->value) : std::nullopt;
  if (!value)
    return std::nullopt;
  if (range.excludesLow ? *value <= range.low : *value < range.low)
    refuse(key, joined("must be ", range.excludesLow ? "above " : "at least ", range.low, ", got ", *value));
  else if (range.excludesHigh ? *value >= range.high : *value > range.high)
    refuse(key, joined("must be ", range.excludesHigh ? "below " : "at most ", range.high, ", got ", *value));
  else
    return value;
  return std::nullopt;
}

std::optional<int64_t> Section::integer(std::string_view key, const YamlNode &node, int64_t low, int64_t high) const {
  std::optional<double> value = number(key, node);
  if (!value)
    return std::nullopt;
  if (*value != std::floor(*value) || hasThousandsPoint(node.text))
    refuse(key, "must be a whole number such as 5000 or 5_000, got " + shown(node.text));
  else if (*value < double(low) || *value > double(high))
    refuse(key, joined("must be between ", low, " and ", high, ", got ", shown(node.text)));
  else
    return int64_t(*value);
  return std::nullopt;
}

std::optional<int64_t> Section::integer(std::string_view key, int64_t low, int64_t high) const {
  const Entry *entry = find(key);
  return entry ? integer(key, *entry->value, low, high) : std::nullopt;
}

std::vector<int64_t> Section::integers(std::string_view key, int64_t low, int64_t high) const {
  const Entry *entry = find(key);
  std::vector<int64_t> values;
  if (!entry)
    return values;
  auto append = [&](const YamlNode &node) { values.push_back(integer(key, node, low, high).value_or(low)); };
  if (entry->value->kind != YamlNode::Kind::List)
    append(*entry->value);
  else if (entry->value->children.empty())
    refuse(key, "is an empty list");
  else
    for (const auto &item : entry->value->children)
      append(*item);
  return values;
}

} // namespace hlx::spec
