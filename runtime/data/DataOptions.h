#pragma once

#include <string>

namespace hlx::data {

/// The keys or columns to read in place of the usual ones. If any is named, all records must have that form.
struct Columns {
  std::string text;
  std::string prompt, completion;
  std::string messages;
  /// One question and its answer, which go through the chat template.
  std::string user, assistant;
};

/// How files become examples.
struct DataOptions {
  Columns columns;
  /// See readChatTemplate. Empty for the model's own.
  std::string chatTemplate;
  /// Whether the loss also covers prompts, and the turns of others than the assistant.
  bool trainsOnAll = false;
  /// Whether records share rows, if the model allows it.
  bool packs = true;
  /// Whether the records that share a row should be neighbours in the file.
  bool keepsOrder = false;
};

} // namespace hlx::data
