#include "runtime/text/ClassifierFormat.h"

#include "runtime/text/json/Readers.h"

namespace hlx {
namespace {

using namespace tokenizer_json;
using RowPart = ClassifierFormat::Piece;

Result<std::vector<RowPart>> readPairTemplate(const Json &processor) {
  std::vector<RowPart> pieces;
  for (const Json &entry : processor.at("pair")) {
    bool isText = entry.contains("Sequence");
    const Json &piece = entry.at(isText ? "Sequence" : "SpecialToken");
    const auto name = piece.at("id").get<std::string>();
    HLX_ASSIGN(int32_t type, readId(piece.at("type_id")));
    if (isText) {
      pieces.push_back({name == "A" ? RowPart::FirstText : RowPart::SecondText, 0, type});
      continue;
    }
    for (const Json &id : processor.at("special_tokens").at(name).at("ids")) {
      HLX_ASSIGN(int32_t token, readId(id));
      pieces.push_back({RowPart::Token, token, type});
    }
  }
  return pieces;
}

Status readPair(const Json &postProcessor, std::vector<RowPart> &pair) {
  using enum RowPart::Kind;
  HLX_ASSIGN(auto parts, partsOf(postProcessor, "processors"));
  for (const Json *part : parts) {
    const std::string type = typeOf(*part);
    if (type == "TemplateProcessing") {
      HLX_ASSIGN(pair, readPairTemplate(*part));
    } else if (type == "BertProcessing" || type == "RobertaProcessing") {
      HLX_ASSIGN(int32_t first, readId(part->at("cls").at(1)));
      HLX_ASSIGN(int32_t separator, readId(part->at("sep").at(1)));
      if (type == "BertProcessing")
        pair = {{Token, first}, {FirstText}, {Token, separator}, {SecondText, 0, 1}, {Token, separator, 1}};
      else
        pair = {{Token, first}, {FirstText}, {Token, separator}, {Token, separator}, {SecondText}, {Token, separator}};
    }
  }
  return {};
}

} // namespace

Result<std::optional<ClassifierFormat>> loadClassifierFormat(const PlanFile &plan) try {
  const auto *names = plan.table().class_names();
  if (!names || names->empty())
    return std::optional<ClassifierFormat>();
  ClassifierFormat format{.pair = {{RowPart::FirstText}, {RowPart::SecondText, 0, 1}}};
  for (const flatbuffers::String *name : *names)
    format.classNames.push_back(name->str());
  if (const plan::Tokenizer *stored = plan.table().tokenizer()) {
    const Json root = Json::parse(plan.read(*stored->json()).text());
    HLX_TRY(readPair(member(root, "post_processor"), format.pair));
    if (const std::string_view config = flatbuffers::GetStringView(stored->config()); !config.empty())
      format.paddingToken = Json::parse(config).value(kPaddingTokenKey, -1);
  }
  return std::optional(format);
} catch (const Json::exception &error) {
  return Status::error("the tokenizer of ", plan.name(), ": ", causeOf(error));
}

} // namespace hlx
