#include "runtime/text/chat/Turns.h"

#include <algorithm>

namespace hlx {
namespace {

using jinja::Text;
using jinja::Value;

constexpr size_t kNotFound = std::string_view::npos;

Value withOrigin(const Value &value, int32_t origin) {
  if (value.is(Value::String))
    return Text(std::string(value.view()), origin);
  if (value.is(Value::List)) {
    jinja::Items items = value.items();
    for (Value &item : items)
      item = withOrigin(item, origin);
    return items;
  }
  if (!value.is(Value::Dict))
    return value;
  jinja::Entries entries = value.entries();
  for (auto &entry : entries)
    entry.second = withOrigin(entry.second, origin);
  return entries;
}

std::string_view commonStart(std::string_view first, std::string_view second) {
  return first.substr(0, std::ranges::mismatch(first, second).in1 - first.begin());
}

/// The template's own text after that of a message, up to the next message's. Nothing if the message does not show.
std::optional<std::string_view> textAfter(const Text &rendered, size_t message) {
  std::optional<std::string_view> after;
  const std::vector<Text::Run> &runs = rendered.runs();
  for (size_t i = 0; i < runs.size(); ++i)
    if (static_cast<size_t>(runs[i].origin) == message)
      after = rendered.view().substr(runs[i].end,
                                     (i + 1 < runs.size() ? runs[i + 1].begin : rendered.size()) - runs[i].end);
  return after;
}

/// Two questions with their answers. Some templates insist on a system prompt, or on content in parts.
Conversation sampleConversation(bool hasSystemPrompt, bool hasParts) {
  Conversation sample;
  const Value content = hasParts ? Value(jinja::Items(1, jinja::Entries{{"type", "text"}, {"text", "x"}})) : "x";
  for (const char *role : {"system", "user", "assistant", "user", "assistant"})
    if (hasSystemPrompt || role != std::string_view("system"))
      sample.messages.emplace_back(jinja::Entries{{"role", role}, {"content", content}});
  return sample;
}

} // namespace

Value withOrigins(const Conversation &conversation) {
  jinja::Items messages;
  for (const Value &message : conversation.messages) {
    jinja::Entries entries = message.entries();
    for (auto &[key, value] : entries)
      if (key.view() != "role" && key.view() != "name") // These two belong to the header.
        value = withOrigin(value, static_cast<int32_t>(messages.size()));
    messages.emplace_back(std::move(entries));
  }
  return messages;
}

/// Goes through the stretches of the template's own text, which lie between the runs of the messages'.
class TurnFinder::Scan {
public:
  Scan(const TurnFinder &finder, const Conversation &conversation, const Text &rendered)
      : finder(finder), conversation(conversation), rendered(rendered), marks(rendered.size(), '\0'),
        shows(conversation.messages.size()), hasHadTurn(conversation.messages.size()) {
    for (const Text::Run &run : rendered.runs())
      shows[run.origin] = true;
  }

  std::string run() && {
    for (const Text::Run &next : rendered.runs()) {
      stretchEnd = next.begin;
      const auto message = static_cast<size_t>(next.origin);
      if (turn)
        endTurn(message == turn->message);
      if (!turn) {
        takeEmptyAnswers();
        if (conversation.isAnswer(message))
          beginTurn(message);
      }
      firstUnseen = std::max(firstUnseen, message + 1);
      position = next.end;
      followsMessage = true;
    }
    stretchEnd = rendered.size();
    if (turn)
      endTurn(false);
    takeEmptyAnswers();
    return std::move(marks);
  }

private:
  struct Turn {
    size_t message, begin;
  };

  std::string_view stretch() const { return rendered.view().substr(position, stretchEnd - position); }

  void finishTurn(size_t end) {
    if (conversation.isTrained(turn->message))
      std::fill(marks.begin() + turn->begin, marks.begin() + end, '\1');
    turn.reset();
    position = end;
    followsMessage = false;
  }

  void beginTurn(size_t message) {
    // A header may end in another way before a tool call, so half of it will do. But text that shows again after its
    // turn, such as a function's name over its result, needs the whole header to count.
    const std::string_view header = finder.header;
    const bool showsAgain = hasHadTurn[message];
    hasHadTurn[message] = true;
    for (size_t size = header.size(); size > 0 && (showsAgain ? size == header.size() : 2 * size > header.size());
         --size)
      if (const size_t found = stretch().rfind(header.substr(0, size)); found != kNotFound) {
        turn = {message, position + found + size};
        return;
      }
    if (showsAgain)
      return;
    const auto closing =
        followsMessage && finder.headerEndsQuestion ? finder.findSpecialToken(stretch(), false) : std::nullopt;
    turn = {message, closing ? position + closing->end : stretchEnd};
  }

  /// The size of the start of `text` that ends a turn, if it has an end.
  std::optional<size_t> findEnd(std::string_view text) const {
    if (const size_t found = finder.plainEnd.empty() ? kNotFound : text.find(finder.plainEnd); found != kNotFound)
      return found + finder.plainEnd.size();
    const std::optional<SpecialToken> token = finder.findSpecialToken(text, true);
    return token ? std::optional(token->end) : std::nullopt;
  }

  void endTurn(bool messageGoesOn) {
    if (messageGoesOn && !finder.findSpecialToken(stretch(), true))
      return;
    const std::optional<size_t> end = findEnd(stretch());
    finishTurn(position + (end ? *end : finder.findSpecialToken(stretch(), false).value_or(SpecialToken{}).end));
  }

  /// An answer without text shows only as a header and an end.
  void takeEmptyAnswers() {
    for (size_t message = firstUnseen; message < shows.size() && !shows[message]; ++message) {
      if (!conversation.isAnswer(message))
        continue;
      const size_t found = stretch().find(finder.header), begin = found + finder.header.size();
      const std::optional<size_t> end = found == kNotFound ? std::nullopt : findEnd(stretch().substr(begin));
      if (!end)
        return;
      turn = {message, position + begin};
      finishTurn(position + begin + *end);
      firstUnseen = message + 1;
    }
  }

  const TurnFinder &finder;
  const Conversation &conversation;
  const Text &rendered;
  std::string marks;
  /// By message.
  std::vector<bool> shows, hasHadTurn;
  size_t firstUnseen = 0;
  /// What is left of the current stretch.
  size_t position = 0, stretchEnd = 0;
  /// Whether `position` is at the end of a message's text.
  bool followsMessage = false;
  std::optional<Turn> turn;
};

TurnFinder::TurnFinder(const PlanTokenizer &tokens, const Render &render) : ends(tokens.endTokens) {
  for (int32_t id = 0; id < tokens.tokenizer->vocabularySize(); ++id)
    if (tokens.tokenizer->isSpecial(id) || std::ranges::count(ends, id))
      specialTokens.insert(tokens.tokenizer->bytesOf(id), id);
  // If the template takes none of them, a turn starts with its text and ends at one of the model's end tokens.
  for (bool hasParts : {false, true})
    for (bool hasSystemPrompt : {false, true})
      if (learnFrom(sampleConversation(hasSystemPrompt, hasParts), render))
        return;
}

std::string TurnFinder::markTrained(const Conversation &conversation, const Text &rendered) const {
  return Scan(*this, conversation, rendered).run();
}

std::optional<TurnFinder::SpecialToken> TurnFinder::findSpecialToken(std::string_view text, bool onlyEndTokens) const {
  std::optional<SpecialToken> found;
  for (size_t begin = 0; begin < text.size() && !found; ++begin)
    specialTokens.forEachPrefix(text.substr(begin), [&](size_t length, int32_t id) {
      if (!onlyEndTokens || std::ranges::count(ends, id))
        found = {id, begin + length};
    });
  return found;
}

bool TurnFinder::learnFrom(const Conversation &sample, const Render &render) {
  Conversation asked = sample;
  asked.messages.pop_back();
  const size_t question = asked.messages.size() - 1;
  const Result<Text> whole = render(sample, false), prompted = render(asked, true), unprompted = render(asked, false);
  if (!whole.ok() || !prompted.ok() || !unprompted.ok())
    return false;
  const auto prompt = textAfter(*prompted, question), questionEnd = textAfter(*unprompted, question);
  const auto beforeEarlier = textAfter(*whole, question - 2), afterEarlier = textAfter(*whole, question - 1);
  const auto beforeLast = textAfter(*whole, question), afterLast = textAfter(*whole, question + 1);
  if (!prompt || !questionEnd || !beforeEarlier || !afterEarlier || !beforeLast || !afterLast)
    return false;

  // What only the prompt or only some answers have, such as an empty block of reasoning, is no part of the header.
  const std::string_view opening = commonStart(*prompt, commonStart(*beforeEarlier, *beforeLast));
  const size_t questionEndSize = commonStart(opening, *questionEnd).size();
  headerEndsQuestion = questionEndSize == opening.size();
  header = opening.substr(headerEndsQuestion ? 0 : questionEndSize);
  learnEnd(*afterEarlier, *afterLast);
  return true;
}

void TurnFinder::learnEnd(std::string_view afterEarlierAnswer, std::string_view afterLastAnswer) {
  if (!findSpecialToken(afterEarlierAnswer, false) && !findSpecialToken(afterLastAnswer, false))
    plainEnd = commonStart(afterEarlierAnswer, afterLastAnswer);
  for (std::string_view after : {afterEarlierAnswer, afterLastAnswer})
    if (const auto first = findSpecialToken(after, false); first && !findSpecialToken(after, true))
      ends.push_back(first->id);
}

} // namespace hlx
