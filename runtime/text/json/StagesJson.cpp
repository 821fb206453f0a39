// Reads normalizers and pre-tokenizers.
#include "runtime/text/json/Readers.h"
#include "runtime/text/models/ByteAlphabet.h"
#include "runtime/text/pipeline/CharacterMap.h"
#include "runtime/text/pipeline/Normalizer.h"
#include "runtime/text/pipeline/PreTokenizer.h"

namespace hlx::tokenizer_json {
namespace {

constexpr const char *kPunctuation = R"([\p{P}!-/:-@\[-`{-~])";
constexpr const char *kWordsOrSymbols =
    R"([\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control}]+|[^\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control}\s]+)";
constexpr const char *kHanCharacter = R"([\x{4E00}-\x{9FFF}\x{3400}-\x{4DBF}\x{20000}-\x{2A6DF}\x{2A700}-\x{2B81F})"
                                      R"(\x{2B920}-\x{2CEAF}\x{F900}-\x{FAFF}\x{2F800}-\x{2FA1F}])";

/// For the patterns of this file, which are valid.
Regex builtIn(const char *pattern) { return *Regex::compile(pattern); }

Result<Regex> readPattern(const Json &part) {
  const Json &pattern = part.at("pattern");
  return pattern.contains("String") ? Regex::literal(pattern.at("String").get<std::string>())
                                    : Regex::compile(pattern.at("Regex").get<std::string>());
}

void addBertNormalizer(const Json &part, std::vector<Stage> &stages) {
  if (member(part, "clean_text") != false) {
    stages.push_back(replaceMatches(builtIn(R"((?![\t\n\r])[\p{Cc}\p{Cf}\p{Co}\x{FFFD}])"), ""));
    stages.push_back(replaceMatches(builtIn(R"((?! )\s)"), " "));
  }
  if (member(part, "handle_chinese_chars") != false)
    stages.push_back(rewriteMatches(builtIn(kHanCharacter),
                                    [](std::string_view character) { return Result(joined(" ", character, " ")); }));
  const bool lowers = member(part, "lowercase") != false;
  if (const Json &strips = member(part, "strip_accents"); strips.is_null() ? lowers : strips == true) {
    stages.push_back(toNormalForm(unicode::NormalForm::Nfd));
    stages.push_back(replaceMatches(builtIn(R"(\p{Mn}+)"), ""));
  }
  if (lowers)
    stages.push_back(toLowerCase());
}

Status addNormalizer(const Json &part, std::vector<Stage> &stages) {
  using enum unicode::NormalForm;
  static const std::map<std::string, unicode::NormalForm> forms = {
      {"NFC", Nfc}, {"NFD", Nfd}, {"NFKC", Nfkc}, {"NFKD", Nfkd}};
  const std::string type = typeOf(part);
  if (forms.contains(type)) {
    stages.push_back(toNormalForm(forms.at(type)));
  } else if (type == "Lowercase") {
    stages.push_back(toLowerCase());
  } else if (type == "StripAccents") {
    stages.push_back(replaceMatches(builtIn(R"(\p{M}+)"), ""));
  } else if (type == "Strip") {
    stages.push_back(stripSpaces(member(part, "strip_left") == true, member(part, "strip_right") == true));
  } else if (type == "Prepend") {
    stages.push_back(prepend(part.at("prepend").get<std::string>(), false, false));
  } else if (type == "Replace") {
    HLX_ASSIGN(Regex pattern, readPattern(part));
    stages.push_back(replaceMatches(std::move(pattern), part.at("content").get<std::string>()));
  } else if (type == "Precompiled") {
    if (const Json &map = member(part, "precompiled_charsmap"); !map.is_null() && map != Json("")) {
      HLX_ASSIGN(stages.emplace_back(), mapCharacters(map.get<std::string>()));
    }
  } else if (type == "Nmt") {
    stages.push_back(replaceMatches(builtIn(R"([\x01-\x08\x0B\x0E-\x1F\x7F\x{8F}\x{9F}])"), ""));
    stages.push_back(
        replaceMatches(builtIn(R"([\t\n\f\r\x{1680}\x{200B}-\x{200F}\x{2028}\x{2029}\x{2581}\x{FEFF}\x{FFFD}])"), " "));
  } else if (type == "BertNormalizer") {
    addBertNormalizer(part, stages);
  } else {
    return refuse("normalizer", type);
  }
  return {};
}

Result<SplitBehavior> readBehavior(const Json &part) {
  using enum SplitBehavior;
  static const std::map<std::string, SplitBehavior> behaviors = {{"Isolated", Isolated},
                                                                 {"Removed", Removed},
                                                                 {"MergedWithPrevious", MergedWithPrevious},
                                                                 {"MergedWithNext", MergedWithNext},
                                                                 {"Contiguous", Contiguous}};
  const std::string name = part.value("behavior", "Isolated");
  if (!behaviors.contains(name))
    return refuse("Split behavior", name);
  return behaviors.at(name);
}

Status readMetaspace(const Json &part, Pipeline &pipeline) {
  // Older files have `add_prefix_space` in place of the scheme.
  const std::string scheme =
      member(part, "add_prefix_space") == false ? "never" : part.value("prepend_scheme", "always");
  if (scheme != "always" && scheme != "first" && scheme != "never")
    return refuse("Metaspace scheme", scheme);
  const PrefixSpace prefixSpace = scheme == "always"  ? PrefixSpace::Always
                                  : scheme == "first" ? PrefixSpace::First
                                                      : PrefixSpace::Never;
  addMetaspace(part.value("replacement", kMetaspace), prefixSpace, member(part, "split") != false, pipeline);
  return {};
}

void addByteLevel(const Json &part, bool modelTakesBytes, std::vector<Stage> &stages) {
  if (member(part, "add_prefix_space") == true)
    stages.push_back(prepend(" ", false, true));
  if (member(part, "use_regex") != false)
    stages.push_back(splitAt(builtIn(kGpt2Pattern), SplitBehavior::Isolated));
  if (!modelTakesBytes)
    stages.push_back(
        rewriteMatches(builtIn("[^!-~]"), [](std::string_view text) { return Result(escapeBytes(text)); }));
}

Status addPreTokenizer(const Json &part, bool modelTakesBytes, Pipeline &pipeline) {
  std::vector<Stage> &stages = pipeline.preTokenizers;
  const std::string type = typeOf(part);
  HLX_ASSIGN(SplitBehavior behavior, readBehavior(part));
  if (type == "ByteLevel") {
    addByteLevel(part, modelTakesBytes, stages);
  } else if (type == "Metaspace") {
    return readMetaspace(part, pipeline);
  } else if (type == "Split") {
    HLX_ASSIGN(Regex pattern, readPattern(part));
    stages.push_back(splitAt(std::move(pattern), behavior, member(part, "invert") == true));
  } else if (type == "Digits") {
    stages.push_back(splitAt(builtIn(member(part, "individual_digits") == true ? R"(\p{N})" : R"(\p{N}+)"), behavior));
  } else if (type == "Punctuation") {
    stages.push_back(splitAt(builtIn(kPunctuation), behavior));
  } else if (type == "Whitespace") {
    stages.push_back(splitAt(builtIn(kWordsOrSymbols), SplitBehavior::Removed, true));
  } else if (type == "WhitespaceSplit" || type == "BertPreTokenizer") {
    stages.push_back(splitAt(builtIn(R"(\s+)"), SplitBehavior::Removed));
    if (type == "BertPreTokenizer")
      stages.push_back(splitAt(builtIn(kPunctuation), SplitBehavior::Isolated));
  } else if (type == "CharDelimiterSplit") {
    HLX_ASSIGN(Regex delimiter, Regex::literal(part.at("delimiter").get<std::string>()));
    stages.push_back(splitAt(std::move(delimiter), SplitBehavior::Removed));
  } else {
    return refuse("pre-tokenizer", type);
  }
  return {};
}

} // namespace

void addMetaspace(const std::string &replacement, PrefixSpace prefixSpace, bool splits, Pipeline &pipeline) {
  std::vector<Stage> &stages = pipeline.preTokenizers;
  stages.push_back(replaceMatches(builtIn(" "), replacement));
  if (prefixSpace != PrefixSpace::Never)
    stages.push_back(prepend(replacement, prefixSpace == PrefixSpace::First, true));
  if (Result<Regex> space = Regex::literal(replacement); splits && space.ok())
    stages.push_back(splitAt(std::move(*space), SplitBehavior::MergedWithNext));
}

Status readNormalizer(const Json &normalizer, Pipeline &pipeline) {
  HLX_ASSIGN(auto parts, partsOf(normalizer, "normalizers"));
  for (const Json *part : parts)
    HLX_TRY(addNormalizer(*part, pipeline.normalizers));
  return {};
}

Status readPreTokenizer(const Json &preTokenizer, bool modelTakesBytes, Pipeline &pipeline) {
  HLX_ASSIGN(auto parts, partsOf(preTokenizer, "pretokenizers"));
  for (const Json *part : parts)
    HLX_TRY(addPreTokenizer(*part, modelTakesBytes && part == parts.back(), pipeline));
  return {};
}

} // namespace hlx::tokenizer_json
