// Gives a model its tokenizer, special tokens and chat template, whichever front end it came from.
#pragma once

#include "compiler/ir/Model.h"

#include <filesystem>

namespace hlx {

/// `path` is a tokenizer's file or the folder that holds it. A file named tokenizer.json brings what the files beside
/// it say: tokenizer_config.json, the chat templates, and the token ids of config.json and generation_config.json.
/// These replace what the model had. A folder without a tokenizer.json or an older vocabulary gets a warning.
Status attachTokenizer(Model &model, const std::string &path);

/// Only the token ids of the folder's config.json and generation_config.json.
Status attachSpecialIds(Model &model, const std::filesystem::path &folder);

/// Makes the template that readChatTemplate finds for `choice` the model's only one.
Status replaceChatTemplate(Model &model, const std::string &choice);

/// Checks that the runtime reads the model's tokenizer and that it fits the vocabulary. Drops the special ids beyond
/// the vocabulary, which are often leftover defaults and can never be sampled. `name` is for messages.
Status checkTokenizer(Model &model, const std::string &name);

} // namespace hlx
