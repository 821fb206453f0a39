#include "runtime/text/BytePairTokenizer.h"

#include "runtime/support/Utf8.h"

namespace hlx {

Status BytePairTokenizer::encode(std::string_view text, std::vector<int32_t> &ids) const {
  if (std::optional<size_t> offset = utf8::findInvalid(text))
    return Status::error("the text is not valid UTF-8 at byte ", *offset);
  return definition.rawAddedTokens.split(text, ids, [&](std::string_view stretch) {
    std::string normalized;
    if (!definition.normalForms.empty()) {
      normalized = stretch;
      for (NormalForm form : definition.normalForms)
        HLX_TRY(normalize(normalized, form));
      stretch = normalized;
    }
    return definition.normalizedAddedTokens.split(
        stretch, ids, [&](std::string_view piece) { return encodeFromStage(0, piece, ids); });
  });
}

Status BytePairTokenizer::encodeFromStage(size_t stageIndex, std::string_view piece, std::vector<int32_t> &ids) const {
  if (stageIndex == definition.stages.size()) {
    definition.model->encode(piece, ids);
    return {};
  }
  const SplitStage &stage = definition.stages[stageIndex];
  std::string spaced;
  if (stage.addPrefixSpace && !piece.starts_with(' ')) {
    spaced.append(" ").append(piece);
    piece = spaced;
  }
  if (!stage.pattern)
    return encodeFromStage(stageIndex + 1, piece, ids);

  for (size_t done = 0; done < piece.size();) {
    Regex::Match match{};
    HLX_TRY(stage.pattern->find(piece, done, match));
    if (match.begin > done && stage.keep != SplitStage::Matches)
      HLX_TRY(encodeFromStage(stageIndex + 1, piece.substr(done, match.begin - done), ids));
    if (match.end > match.begin && stage.keep != SplitStage::Gaps)
      HLX_TRY(encodeFromStage(stageIndex + 1, piece.substr(match.begin, match.end - match.begin), ids));
    done = match.end;
  }
  return {};
}

} // namespace hlx
