// Folders from before tokenizer.json hold only a vocabulary. The tokenizer's class says what is done around it.
#pragma once

#include "runtime/support/Status.h"

#include <filesystem>
#include <nlohmann/json.hpp>

namespace hlx {

/// The tokenizer.json that `transformers` makes of BERT's vocab.txt, or of GPT-2's or RoBERTa's vocab.json and
/// merges.txt. Null if the folder has none of those. `config` is its tokenizer_config.json, and gets the special tokens
/// that the class has by default.
Result<nlohmann::json> convertOlderTokenizer(const std::filesystem::path &folder, nlohmann::json &config);

} // namespace hlx
