#include "runtime/text/pipeline/Pipeline.h"

#include "runtime/text/unicode/Spaces.h"

namespace hlx {
namespace {

constexpr size_t kRecentWordCount = 1 << 17;
constexpr size_t kLongestRecentWord = 64;

class PipelineTokenizer final : public Tokenizer {
public:
  explicit PipelineTokenizer(std::shared_ptr<const Pipeline> pipeline) : pipeline(std::move(pipeline)) {}

  std::unique_ptr<Tokenizer> clone() const override { return std::make_unique<PipelineTokenizer>(pipeline); }

  Status encode(const Passage &passage, EncodedText &encoded) const override {
    if (std::optional<size_t> offset = utf8::findInvalid(passage.text))
      return Status::error("the text is not valid UTF-8 at byte ", *offset);
    const std::function takeToken = [&](int32_t id, const Piece &token) {
      encoded.ids.push_back(id);
      if (!token.marks.empty())
        encoded.marks.push_back(token.hasMark());
    };
    const PieceSink takeWord = [&](const Piece &word) { return encodeWord(word, encoded); };
    const PieceSink cutIntoWords = [&](const Piece &piece) {
      return runStages(pipeline->preTokenizers, piece, takeWord);
    };
    const PieceSink takeNormalized = [&](const Piece &piece) {
      return pipeline->normalizedAddedTokens.split(piece, takeToken, cutIntoWords);
    };
    return pipeline->rawAddedTokens.split(
        {passage.text, passage.marks, startAfter(passage.before)}, takeToken,
        [&](const Piece &stretch) { return runStages(pipeline->normalizers, stretch, takeNormalized); });
  }

  std::string_view bytesOf(int32_t id) const override {
    return has(id) ? pipeline->tokens[id].bytes : std::string_view();
  }
  bool isSpecial(int32_t id) const override { return has(id) && pipeline->tokens[id].special; }
  int32_t addedToken(std::string_view content) const override { return findId(pipeline->addedTokenIds, content); }
  int32_t vocabularySize() const override { return static_cast<int32_t>(pipeline->tokens.size()); }
  std::span<const int32_t> prefix() const override { return pipeline->prefix; }
  std::span<const int32_t> suffix() const override { return pipeline->suffix; }
  int32_t endToken() const override { return pipeline->endToken; }

private:
  bool has(int32_t id) const { return id >= 0 && id < vocabularySize(); }

  Piece::Start startAfter(std::string_view before) const {
    if (before.empty())
      return Piece::OfText;
    const bool isCut = pipeline->rawAddedTokens.endText(before) ||
                       (utf8::isSpace(utf8::lastCharacter(before).code) && dropsFinalSpace());
    return isCut ? Piece::AfterCut : Piece::Continued;
  }

  /// Whether a space at the end of a text leaves no token. The next word must then stand for it.
  bool dropsFinalSpace() const {
    EncodedText without, with;
    return encode({"a"}, without).ok() && encode({"a "}, with).ok() && with.ids == without.ids && !with.droppedBytes;
  }

  Status encodeWord(const Piece &word, EncodedText &encoded) const {
    const bool hasMark = word.hasMark();
    if (hasMark && word.marks.find('\0') != word.marks.npos)
      return encodePartlyMarkedWord(word, encoded);
    HLX_TRY(encodeThroughCache(word.text, encoded));
    if (!word.marks.empty())
      encoded.marks.resize(encoded.ids.size(), hasMark);
    return {};
  }

  Status encodePartlyMarkedWord(const Piece &word, EncodedText &encoded) const {
    std::vector<size_t> ends;
    HLX_TRY(pipeline->model->encode(word.text, {encoded.ids, encoded.droppedBytes, &ends}));
    size_t begin = 0;
    for (size_t end : ends)
      encoded.marks.push_back(word.slice(std::exchange(begin, end), end).hasMark());
    return {};
  }

  Status encodeThroughCache(std::string_view word, EncodedText &encoded) const {
    std::vector<int32_t> &ids = encoded.ids;
    if (auto recent = recentWords.find(word); recent != recentWords.end()) {
      ids.insert(ids.end(), recent->second.begin(), recent->second.end());
      return {};
    }
    const uint64_t first = ids.size(), droppedBefore = encoded.droppedBytes;
    HLX_TRY(pipeline->model->encode(word, {ids, encoded.droppedBytes}));
    if (word.size() > kLongestRecentWord || encoded.droppedBytes != droppedBefore)
      return {};
    if (recentWords.size() == kRecentWordCount)
      recentWords.clear();
    recentWords.emplace(word, std::vector(ids.begin() + first, ids.end()));
    return {};
  }

  std::shared_ptr<const Pipeline> pipeline;
  mutable WordMap<std::vector<int32_t>> recentWords;
};

} // namespace

Status runStages(std::span<const Stage> stages, const Piece &piece, const PieceSink &last) {
  if (piece.text.empty())
    return {};
  if (stages.empty())
    return last(piece);
  return stages.front()(piece, [&](const Piece &part) { return runStages(stages.subspan(1), part, last); });
}

std::unique_ptr<Tokenizer> makeTokenizer(Pipeline pipeline) {
  return std::make_unique<PipelineTokenizer>(std::make_shared<const Pipeline>(std::move(pipeline)));
}

} // namespace hlx
