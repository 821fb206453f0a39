#include "compiler/frontend/common/AttachTokenizer.h"

#include "compiler/frontend/common/JsonFile.h"
#include "compiler/frontend/common/OlderTokenizers.h"
#include "compiler/frontend/common/TextFile.h"
#include "compiler/ir/IndexLimits.h"
#include "runtime/support/Text.h"
#include "runtime/text/chat/ChatTemplate.h"

#include <filesystem>

namespace hlx {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;

bool isPresent(const fs::path &path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

Result<Json> readIfPresent(const fs::path &path) {
  return isPresent(path) ? readJsonObject(path.string()) : Result(Json::object());
}

Result<std::string> readTemplate(const fs::path &path) {
  HLX_ASSIGN(SharedBytes file, mapFile(path.string()));
  HLX_TRY(checkUtf8(file.text(), path));
  return std::string(file.text());
}

/// Templates in files of their own win over the configuration's.
Status addTemplateFiles(const fs::path &folder, Json &config) {
  Json templates = Json::object();
  if (isPresent(folder / "chat_template.jinja")) {
    HLX_ASSIGN(templates["default"], readTemplate(folder / "chat_template.jinja"));
  }
  std::error_code absent;
  for (const fs::path &path : fs::directory_iterator(folder / "additional_chat_templates", absent))
    if (path.extension() == ".jinja") {
      HLX_ASSIGN(templates[printable(path.stem().string())], readTemplate(path));
    }
  if (!templates.empty()) {
    config["chat_template"] = templates;
  } else if (config.value("chat_template", Json()).is_null()) {
    HLX_ASSIGN(Json ofProcessor, readIfPresent(folder / "chat_template.json"));
    config["chat_template"] = ofProcessor["chat_template"];
  }
  return {};
}

/// Before `added_tokens_decoder`, two other files held its facts.
Status addOlderTokenFiles(const fs::path &folder, Json &config) {
  HLX_ASSIGN(Json specialTokens, readIfPresent(folder / "special_tokens_map.json"));
  config.update(specialTokens);
  HLX_ASSIGN(config["added_tokens"], readIfPresent(folder / "added_tokens.json"));
  return {};
}

Result<Json> readTokenizerConfig(const fs::path &folder) {
  HLX_ASSIGN(Json config, readIfPresent(folder / "tokenizer_config.json"));
  if (!config.contains("added_tokens_decoder"))
    HLX_TRY(addOlderTokenFiles(folder, config));
  HLX_TRY(addTemplateFiles(folder, config));
  return config;
}

/// The fields of tokenizer_config.json that change tokens, and the defaults for sampling. Other fields may hold paths
/// of the machine that saved them.
Result<std::string> configForPlan(const Json &config, const fs::path &folder) {
  constexpr StringRef kFields[] = {"added_tokens_decoder", "added_tokens",     "chat_template",
                                   "tokenizer_class",      "add_prefix_space", "legacy"};
  Json kept = Json::object();
  for (const auto &[key, value] : config.items())
    if ((llvm::is_contained(kFields, key) || key.ends_with("_token") || key.ends_with("special_tokens")) &&
        !value.empty())
      kept[key] = value;
  HLX_ASSIGN(Json generation, readIfPresent(folder / "generation_config.json"));
  for (const char *key : {"do_sample", "temperature", "top_k", "top_p", "min_p", "repetition_penalty"})
    if (const Json &value = generation[key]; value.is_number() || value.is_boolean())
      kept["sampling"][key] = value;
  return kept.empty() ? std::string() : kept.dump();
}

/// One id or a list of them.
Result<std::vector<int32_t>> readIds(const Json &config, const char *key, const fs::path &path) {
  std::vector<int32_t> ids;
  for (const Json &id : config.value(key, Json())) {
    if (!id.is_number_integer() || id < -1 || id > INT32_MAX)
      return Status::error(printable(path.string()), ": ", key, " is ", printable(id.dump()), "; expected a token id");
    if (id >= 0)
      ids.push_back(id.get<int32_t>());
  }
  return ids;
}

Status attachOlderTokenizer(Model &model, const fs::path &folder) {
  HLX_ASSIGN(Json config, readTokenizerConfig(folder));
  HLX_ASSIGN(Json tokenizer, convertOlderTokenizer(folder, config));
  if (tokenizer.is_null()) {
    mlir::emitWarning(mlir::UnknownLoc::get(model.module->getContext()))
        << folder.string() << " has no tokenizer.json; unless --tokenizer gives one, text is read as bytes";
  } else {
    const std::string text = tokenizer.dump();
    model.tokenizer = SharedBytes::adopt(std::vector<char>(text.begin(), text.end()));
    HLX_ASSIGN(model.tokenizerConfig, configForPlan(config, folder));
  }
  return attachSpecialIds(model, folder);
}

/// The size of the table that the model's tokens index, if it shows.
std::optional<int64_t> vocabularyOf(ModuleOp module) {
  limitIndices(module);
  for (BufferOp buffer : module.getOps<BufferOp>())
    if (buffer.getRole() == Role::Input && buffer.getUserName() == "input_ids")
      return buffer.getIndexLimit();
  return std::nullopt;
}

} // namespace

Status attachSpecialIds(Model &model, const std::filesystem::path &folder) {
  std::vector<int32_t> endTokens;
  for (const fs::path &path : {folder / "config.json", folder / "generation_config.json"}) {
    HLX_ASSIGN(Json file, readIfPresent(path));
    // A model that also takes images keeps the settings of its language part apart.
    for (const Json &config : {file["text_config"], file}) {
      if (!config.is_object())
        continue;
      HLX_ASSIGN(std::vector<int32_t> begins, readIds(config, "bos_token_id", path));
      if (!begins.empty())
        model.beginToken = begins.front();
      HLX_ASSIGN(std::vector<int32_t> ends, readIds(config, "eos_token_id", path));
      llvm::copy_if(ends, std::back_inserter(endTokens),
                    [&](int32_t id) { return !llvm::is_contained(endTokens, id); });
    }
  }
  if (!endTokens.empty())
    model.endTokens = std::move(endTokens);
  return {};
}

Status attachTokenizer(Model &model, const std::string &path) {
  std::error_code ignored;
  const bool isFolder = fs::is_directory(path, ignored);
  const fs::path file = isFolder ? fs::path(path) / "tokenizer.json" : fs::path(path), folder = file.parent_path();
  if (isFolder && !isPresent(file))
    return attachOlderTokenizer(model, folder);
  HLX_ASSIGN(model.tokenizer, mapFile(file.string()));
  // The files beside one of another name may belong to another tokenizer.
  if (file.filename() != "tokenizer.json") {
    model.tokenizerConfig.clear();
    return {};
  }
  HLX_ASSIGN(Json config, readTokenizerConfig(folder));
  HLX_ASSIGN(model.tokenizerConfig, configForPlan(config, folder));
  return attachSpecialIds(model, folder);
}

Status replaceChatTemplate(Model &model, const std::string &choice) {
  if (model.tokenizer.bytes.empty())
    return Status::error(
        "--chat-template needs a tokenizer; give one with --tokenizer, or give the template to hlx-run");
  HLX_ASSIGN(PlanTokenizer tokens, PlanTokenizer::parse(model.tokenizer.text(), model.tokenizerConfig, model.endTokens,
                                                        "the model's tokenizer"));
  HLX_ASSIGN(std::string source, readChatTemplate(tokens, choice));
  tokens.config.chatTemplates = {{"default", source}};
  HLX_ASSIGN(ChatTemplate chat, ChatTemplate::load(tokens));
  model.endTokens = chat.endTokens();
  Json config = model.tokenizerConfig.empty() ? Json::object() : Json::parse(model.tokenizerConfig);
  config["chat_template"] = source;
  model.tokenizerConfig = config.dump();
  return {};
}

Status checkTokenizer(Model &model, const std::string &name) {
  const int64_t vocabulary = vocabularyOf(*model.module).value_or(INT32_MAX);
  llvm::erase_if(model.endTokens, [&](int32_t id) { return id >= vocabulary; });
  if (model.beginToken >= vocabulary)
    model.beginToken = -1;

  HLX_ASSIGN(PlanTokenizer parsed,
             PlanTokenizer::parse(model.tokenizer.text(), model.tokenizerConfig, model.endTokens, name));
  // The C API reads no tokenizer, so the plan lists those that only the tokenizer's files name too.
  model.endTokens = parsed.endTokens;
  llvm::erase_if(model.endTokens, [&](int32_t id) { return id >= vocabulary; });
  const Tokenizer *tokenizer = parsed.tokenizer.get();
  // Special tokens may lie beyond it, such as those for images in a model of text alone.
  int32_t needed = tokenizer->vocabularySize();
  while (tokenizer->isSpecial(needed - 1))
    --needed;
  if (needed > vocabulary)
    return Status::error(printable(name), " has ", tokenizer->vocabularySize(),
                         " tokens, but the model's vocabulary is ", vocabulary);
  return {};
}

} // namespace hlx
