#include "runtime/data/LabelledTexts.h"

#include "runtime/data/Fields.h"
#include "runtime/data/Record.h"
#include "runtime/data/files/RecordFiles.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/support/LetterCase.h"
#include "runtime/support/Lists.h"
#include "runtime/support/Text.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>

namespace hlx::data {
namespace {

using jinja::Value;
using Piece = ClassifierFormat::Piece;
using Keys = std::vector<std::string>;

constexpr const char *kIds = "input_ids", *kMask = "attention_mask", *kTypes = "token_type_ids";
/// All rows are kept in memory, padded, at six bytes a token.
constexpr uint64_t kMaxTokens = uint64_t(1) << 30;

const BatchInput *findInput(const DataConsumer &consumer, std::string_view name) {
  auto found = std::ranges::find(consumer.inputs, name, &BatchInput::name);
  return found == consumer.inputs.end() ? nullptr : &*found;
}

std::string spelled(const Value &value) {
  if (value.is(Value::String))
    return std::string(value.view());
  if (value.is(Value::Boolean))
    return value.isTrue() ? "true" : "false";
  return value.isNumber() ? jsonNumber(value.number()) : value.describe();
}

/// A table's cells are all strings.
std::optional<double> numberIn(const Value &value) {
  if (value.isNumber())
    return value.number();
  const std::string text = spelled(value);
  double number = 0;
  auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() && std::isfinite(number) ? std::optional(number)
                                                                                           : std::nullopt;
}

/// By its name, or else by its index. Where the names are numbers, an index could be taken for one, and is not
/// accepted.
Result<int32_t> findClass(const Value &label, const Keys &names) {
  const std::string text = spelled(label);
  auto named = std::ranges::find(names, text);
  if (named == names.end())
    named = std::ranges::find(names, lowered(text), [](const std::string &name) { return lowered(name); });
  if (named != names.end())
    return int32_t(named - names.begin());
  const double index = numberIn(label).value_or(-1);
  if (index >= 0 && index < double(names.size()) && index == std::floor(index) && !numberIn(Value(names.front())))
    return int32_t(index);
  constexpr size_t kMostListed = 12;
  return Status::error("the label ", inQuotes(text), " is none of the plan's ", names.size(), " classes (",
                       commaSeparated(std::span(names).first(std::min(names.size(), kMostListed)), inQuotes),
                       "); hlxc --labels names them");
}

class RowWriter {
public:
  explicit RowWriter(const DataConsumer &consumer, int64_t length)
      : consumer(consumer), format(*consumer.classifier), length(length),
        labelInput(findInput(consumer, step::kLabels)) {
    const Tokenizer &tokenizer = *consumer.tokenizer.tokenizer;
    for (int32_t id : tokenizer.prefix())
      single.push_back({Piece::Token, id});
    single.push_back({Piece::FirstText});
    for (int32_t id : tokenizer.suffix())
      single.push_back({Piece::Token, id});
    if (!consumer.options.columns.text.empty())
      textKeys = {consumer.options.columns.text};
  }

  Status add(const Value &record) {
    HLX_ASSIGN(Fields fields, Fields::of(record));
    if (ids.size() + length > kMaxTokens)
      return Status::error("a classifier's data may have at most ", describeCount(kMaxTokens), " tokens with padding");
    HLX_ASSIGN(const Value first, takeAny(fields, textKeys));
    HLX_ASSIGN(const Value second, takeAny(fields, pairKeys));
    HLX_ASSIGN(const Value label, takeAny(fields, labelKeys));
    if (!first.isGiven())
      return Status::error("the record has no ", inQuotes(textKeys.front()), " (--text-column names another key)");
    for (const std::string &key : fields.others())
      otherKeys.insert(key);
    if (labelInput)
      HLX_TRY(addLabel(label));
    HLX_ASSIGN(std::vector<int32_t> firstIds, encode(first));
    HLX_ASSIGN(std::vector<int32_t> secondIds, encode(second));
    return addRow(second.isGiven() ? format.pair : single, firstIds, secondIds);
  }

  NamedTensors finish() {
    const int64_t rows = std::ssize(ids) / length;
    if (cutRows > 0)
      consumer.notify(joined("note: ", describeCount(cutRows), " of ", describeCount(rows), " records are cut to ",
                             length, " tokens; hlxc --dim sequence=N makes room"));
    if (!otherKeys.empty())
      consumer.notify("note: passing over the keys " + commaSeparated(otherKeys, inQuotes));
    NamedTensors tensors{{kIds, {ElementType::I32, {rows, length}, SharedBytes::adopt(std::move(ids))}}};
    for (auto [name, values] : {std::pair(kMask, &mask), std::pair(kTypes, &types)})
      if (findInput(consumer, name))
        tensors[name] = {ElementType::U8, {rows, length}, SharedBytes::adopt(std::move(*values))};
    if (labelInput)
      tensors[step::kLabels] = isFloatType(labelInput->type) ? HostTensor::fromFloats({rows, 1}, targets)
                                                             : HostTensor::fromInts({rows}, classes);
    return tensors;
  }

private:
  /// The value of the first of the keys that the record has.
  static Result<Value> takeAny(Fields &fields, const Keys &keys) {
    const auto found = std::ranges::find_if(keys, [&](const std::string &key) { return fields.has(key); });
    return found == keys.end() ? Result(Value()) : fields.take(*found);
  }

  Status addLabel(const Value &label) {
    if (!label.isGiven())
      return Status::error("the record has no 'label'");
    if (!isFloatType(labelInput->type)) {
      HLX_ASSIGN(classes.emplace_back(), findClass(label, format.classNames));
      return {};
    }
    const std::optional<double> target = numberIn(label);
    targets.push_back(float(target.value_or(0)));
    return target ? Status() : Status::error("the label ", inQuotes(spelled(label)), " is not a number");
  }

  Result<std::vector<int32_t>> encode(const Value &text) const {
    EncodedText encoded;
    if (text.isGiven() && !text.is(Value::String))
      return Status::error("a text is ", text.describe(), ", but must be a string");
    if (text.isGiven())
      HLX_TRY(consumer.tokenizer.tokenizer->encode({text.view()}, encoded));
    return encoded.ids;
  }

  /// Cuts the longer text first, as `transformers` does.
  Status addRow(const std::vector<Piece> &pieces, std::vector<int32_t> &first, std::vector<int32_t> &second) {
    const int64_t room = length - std::ranges::count(pieces, Piece::Token, &Piece::kind);
    if (room < 1)
      return Status::error("a sequence of ", length, " has no room for text beside the tokenizer's own tokens");
    if (std::ssize(first) + std::ssize(second) > room) {
      auto [shorter, longer] = first.size() <= second.size() ? std::pair(&first, &second) : std::pair(&second, &first);
      shorter->resize(std::min(std::ssize(*shorter), room / 2));
      longer->resize(room - std::ssize(*shorter));
      ++cutRows;
    }
    const size_t end = ids.size() + length;
    for (const Piece &piece : pieces) {
      const std::span<const int32_t> part =
          piece.kind == Piece::Token ? std::span(&piece.token, 1)
                                     : std::span<const int32_t>(piece.kind == Piece::FirstText ? first : second);
      ids.insert(ids.end(), part.begin(), part.end());
      types.resize(ids.size(), uint8_t(piece.type));
    }
    if (ids.size() > end)
      return Status::error("the tokenizer's template for pairs repeats a text");
    mask.resize(ids.size(), 1);
    ids.resize(end, std::max(format.paddingToken, 0));
    mask.resize(end);
    types.resize(end);
    return {};
  }

  const DataConsumer &consumer;
  const ClassifierFormat &format;
  const int64_t length;
  const BatchInput *labelInput;
  std::vector<Piece> single;
  Keys textKeys{std::begin(kClassifiedTextKeys), std::end(kClassifiedTextKeys)};
  Keys pairKeys{"text_pair", "sentence2", "hypothesis"};
  Keys labelKeys{"label", "labels"};
  std::set<std::string> otherKeys;

  std::vector<int32_t> ids, classes;
  std::vector<uint8_t> mask, types;
  std::vector<float> targets;
  uint64_t cutRows = 0;
};

} // namespace

Result<NamedTensors> readLabelledTexts(std::span<const DataFile> files, const DataConsumer &consumer) {
  const BatchInput *ids = findInput(consumer, kIds);
  if (!files[0].hasRecords() || !ids || ids->shape.size() != 2 || ids->shape[1] < 1)
    return Status::error(inQuotes(files[0].name),
                         " has no records; a classifier takes JSON, CSV or TSV with 'text' and 'label', or tensors");
  if (!findInput(consumer, kMask) && consumer.classifier->paddingToken < 0)
    return Status::error("this classifier cannot take texts, since the plan does not know its padding; compile it from "
                         "a folder with its tokenizer.json, and with `pad_token_id` in config.json");
  RowWriter writer(consumer, ids->shape[1]);
  for (const DataFile &file : files)
    HLX_TRY(readRecords(file, consumer.options.columns, consumer.notify, [&](const RawRecord &raw) {
      const Result<Value> fields = raw.fields();
      const Status status = fields.ok() ? writer.add(*fields) : fields.status();
      return status.ok() ? status : Status::error(printable(file.name), ":", raw.line, ": ", status.message());
    }));
  return writer.finish();
}

} // namespace hlx::data
