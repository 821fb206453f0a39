#pragma once

#include <array>
#include <string>

namespace hlx::data {

/// The keys or columns to read in place of the usual ones. If any is named, all records must have that form.
struct Columns {
  std::string text;
  std::string prompt, completion;
  std::string messages;
  /// One question and its answer, which go through the chat template.
  std::string user, assistant;
  /// Two answers to `prompt`.
  std::string chosen, rejected;
};

/// How files become examples.
struct DataOptions {
  Columns columns;
  /// See readChatTemplate. Empty for the model's own.
  std::string chatTemplate;
  /// Whether the loss also covers prompts, and the turns of others than the assistant.
  bool trainsOnAll = false;
  /// Whether each record is a prompt with two answers. The plan decides.
  bool hasPreferences = false;
  /// Whether records share rows, if the model allows it.
  bool packs = true;
  /// Whether the records that share a row should be neighbours in the file.
  bool keepsOrder = false;
  /// Each channel of an image, from 0 to 1, is given as `(value - mean) / std`. These are ImageNet's.
  std::array<float, 3> imageMean{0.485F, 0.456F, 0.406F}, imageStd{0.229F, 0.224F, 0.225F};
};

} // namespace hlx::data
