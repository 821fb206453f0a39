#include "runtime/data/TokenDataset.h"

#include "runtime/plan/StepProtocol.h"
#include "runtime/support/RandomBits.h"
#include "runtime/support/Text.h"

#include <algorithm>

namespace hlx::data {
namespace {

std::optional<TokenLayout::Role> roleByName(const std::string &name) {
  static const std::map<std::string, TokenLayout::Role> roles = {
      {"input_ids", TokenLayout::Ids},          {step::kLabels, TokenLayout::Labels},
      {"targets", TokenLayout::Labels},         {"attention_mask", TokenLayout::AttentionMask},
      {"position_ids", TokenLayout::Positions}, {"token_type_ids", TokenLayout::TokenTypes}};
  auto found = roles.find(name);
  return found == roles.end() ? std::nullopt : std::optional(found->second);
}

/// `input_ids`, or else the first input of another name, such as nanoGPT's `idx`.
const BatchInput *findIds(std::span<const BatchInput> inputs) {
  auto found = std::ranges::find(inputs, "input_ids", &BatchInput::name);
  if (found == inputs.end())
    found = std::ranges::find_if(inputs, [](const BatchInput &input) { return !roleByName(input.name); });
  return found == inputs.end() ? nullptr : &*found;
}

template <typename... Parts>
Status needsTensors(const Parts &...cause) {
  return Status::error("text cannot feed this model: ", cause...,
                       "; give --data a .safetensors file with a tensor for each input");
}

/// The tokens of one example. Those from `firstLabel` on are predicted from the ones before.
struct Window {
  uint64_t begin;
  uint32_t length;
  uint32_t firstLabel;
};

/// The most tokens in a window. With shifted labels the last is only a label.
uint64_t windowLength(const TokenLayout &layout) { return layout.sequence + layout.shiftLabels; }

class TokenDataset : public Dataset {
public:
  TokenDataset(TokenSequence tokens, TokenLayout layout) : layout(std::move(layout)), tokens(std::move(tokens)) {}

  ExampleSize measure(Example example) const override {
    Window window = windowOf(example);
    return {window.length - layout.shiftLabels, window.length - window.firstLabel};
  }

  Status fill(Example example, int64_t row, bool isFiller, Batch batch) const override {
    const Window window = windowOf(example);
    ids.resize(window.length);
    HLX_TRY(tokens.read(window.begin, ids, layout.idLimit));
    for (size_t i = 0; i < layout.inputs.size(); ++i) {
      const TokenLayout::Input &input = layout.inputs[i];
      makeRow(input.role, isFiller ? window.length : window.firstLabel);
      size_t offset = input.isShared ? 0 : row * layout.sequence * elementBytes(input.type);
      HLX_TRY(
          convertElements(ElementType::I32, std::as_bytes(std::span(values)), input.type, batch[i].data() + offset));
    }
    return {};
  }

protected:
  virtual Window windowOf(Example example) const = 0;

  TokenLayout layout;

private:
  /// Rows are padded on the right, with id zero.
  void makeRow(TokenLayout::Role role, size_t firstLabel) const {
    const size_t shift = layout.shiftLabels, used = ids.size() - shift;
    values.assign(layout.sequence, role == TokenLayout::Labels ? step::kIgnoredLabel : 0);
    switch (role) {
    case TokenLayout::Ids:
      std::copy_n(ids.begin(), used, values.begin());
      break;
    case TokenLayout::Labels:
      std::copy(ids.begin() + firstLabel, ids.end(), values.begin() + (firstLabel - shift));
      break;
    case TokenLayout::AttentionMask:
      std::fill_n(values.begin(), used, 1);
      break;
    case TokenLayout::Positions:
      std::ranges::generate(values, [position = 0]() mutable { return position++; });
      break;
    case TokenLayout::TokenTypes:
      break;
    }
  }

  TokenSequence tokens;
  /// Scratch space, kept so that a step allocates nothing.
  mutable std::vector<int32_t> ids, values;
};

/// An example is the offset of a window.
class WindowDataset final : public TokenDataset {
public:
  WindowDataset(TokenSequence tokens, uint64_t begin, uint64_t end, TokenLayout layout)
      : TokenDataset(std::move(tokens), std::move(layout)), begin(begin), end(end),
        length(std::min(windowLength(this->layout), end - begin)) {}

  uint64_t size() const override { return (end - begin - 2) / (length - 1) + 1; }
  Example inOrder(uint64_t position) const override { return begin + position % size() * (length - 1); }
  Example shuffled(uint64_t seed, uint64_t position) const override {
    return begin + randomBits(seed, position) % (end - begin - length + 1);
  }

private:
  Window windowOf(Example offset) const override {
    return {offset, static_cast<uint32_t>(std::min(length, end - offset)), 1};
  }

  uint64_t begin, end, length;
};

class RecordDataset final : public TokenDataset {
public:
  RecordDataset(TokenSequence tokens, std::vector<Window> windows, TokenLayout layout)
      : TokenDataset(std::move(tokens), std::move(layout)), windows(std::move(windows)) {}

  uint64_t size() const override { return windows.size(); }

private:
  Window windowOf(Example example) const override { return windows[example]; }

  std::vector<Window> windows;
};

/// Covers each label of a record exactly once, by windows that reach back as far as they can.
void splitRecord(uint64_t begin, const Record &record, uint64_t maxLength, std::vector<Window> &windows) {
  const uint64_t length = std::min(maxLength, record.end - begin);
  uint64_t nextLabel = begin + std::max<uint64_t>(record.promptTokens, 1);
  // After a prompt that fills the sequence, half of the first window stays for the prompt's end.
  uint64_t end = nextLabel < begin + length ? begin + length : nextLabel + length / 2;
  for (; nextLabel < record.end; nextLabel = end, end += length - 1) {
    end = std::min(end, record.end);
    windows.push_back({end - length, static_cast<uint32_t>(length), static_cast<uint32_t>(nextLabel - (end - length))});
  }
}

} // namespace

Result<TokenLayout> TokenLayout::of(std::span<const BatchInput> inputs) {
  const BatchInput *ids = findIds(inputs);
  if (!ids || isFloatType(ids->type) || ids->shape.size() != 2)
    return needsTensors("it has no integer input 'input_ids' of shape [batch, sequence]");
  if (ids->shape[1] < 2)
    return needsTensors("its sequence is shorter than 2");

  TokenLayout layout{.sequence = ids->shape[1], .idLimit = INT32_MAX};
  for (const BatchInput &input : inputs) {
    std::optional<Role> role = &input == ids ? Ids : roleByName(input.name);
    if (!role)
      return needsTensors("it has the input ", inQuotes(input.name));
    const int64_t count = elementCount(input.shape);
    const bool isShared = count == layout.sequence && (role == Positions || role == TokenTypes);
    if (!isShared && (count != elementCount(ids->shape) || (role == Labels && isFloatType(input.type))))
      return needsTensors(inQuotes(input.name), " is ", typeName(input.type), " ", describeShape(input.shape),
                          ", not one integer for each token of ", describeShape(ids->shape));
    if (input.indexLimit > 0 && (role == Ids || role == Labels))
      layout.idLimit = std::min(layout.idLimit, input.indexLimit);
    if (input.indexLimit > 0 && role == Positions && layout.sequence > input.indexLimit)
      return Status::error("the sequence of ", layout.sequence, " is longer than the model's ", input.indexLimit,
                           " positions; compile with a shorter one");
    layout.inputs.push_back({*role, input.type, isShared});
  }
  return layout;
}

std::unique_ptr<Dataset> makeWindowDataset(TokenSequence tokens, uint64_t begin, uint64_t end, TokenLayout layout) {
  return std::make_unique<WindowDataset>(std::move(tokens), begin, end, std::move(layout));
}

Result<std::unique_ptr<Dataset>> makeRecordDataset(const Corpus &corpus, size_t begin, size_t end, TokenLayout layout,
                                                   const std::string &name, const Notify &notify) {
  std::vector<Window> windows;
  uint64_t empty = 0, split = 0, shortenedPrompts = 0, longest = 0;
  for (size_t i = begin; i < end; ++i) {
    const uint64_t start = i == 0 ? 0 : corpus.records[i - 1].end, length = corpus.records[i].end - start;
    const size_t first = windows.size();
    splitRecord(start, corpus.records[i], windowLength(layout), windows);
    empty += windows.size() == first;
    split += windows.size() > first + 1;
    shortenedPrompts += windows.size() > first && windows[first].begin > start;
    longest = std::max(longest, length - std::min<uint64_t>(length, layout.shiftLabels));
  }
  if (windows.empty())
    return Status::error(printable(name), ": no record has a token to predict");

  auto report = [&](uint64_t count, const std::string &what) {
    if (count > 0)
      notify(
          joined(printable(name), ": ", describeCount(count), " of ", describeCount(end - begin), " records ", what));
  };
  const std::string sequences = joined(" (the sequence is ", layout.sequence, ", and ", longest, " would fit all)");
  report(empty, "have no token to predict and are left out");
  report(split, "are too long and are split into several examples" + sequences);
  report(shortenedPrompts, "have so long a prompt that the model sees only its end" + sequences);
  return std::unique_ptr<Dataset>(
      std::make_unique<RecordDataset>(corpus.tokens, std::move(windows), std::move(layout)));
}

} // namespace hlx::data
