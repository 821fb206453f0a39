#pragma once

#include "runtime/text/jinja/Template.h"

namespace hlx {

/// Messages in the form that `transformers` gives to a chat template.
struct Conversation {
  /// Reads a JSON object with `messages`, and perhaps `tools`, `documents` and `chat_template_kwargs`.
  static Result<Conversation> parse(std::string_view json);

  void add(std::string role, std::string content);
  /// Takes a list of objects with `role` and `content`, or with ShareGPT's `from` and `value`.
  Status addAll(const jinja::Value &list);
  /// Takes what a record has under one of kSettingKeys.
  Status addSetting(std::string_view key, const jinja::Value &value);

  bool isAnswer(size_t index) const;
  /// Whether it is an answer after the prompt, whose `weight` is not zero.
  bool isTrained(size_t index) const;

  static constexpr const char *kSettingKeys[] = {"tools", "documents", "chat_template_kwargs"};

  jinja::Items messages;
  /// So many messages at the start only lead up to the others.
  size_t promptMessages = 0;
  /// `tools` and whatever else the template should see.
  jinja::Variables variables;
};

/// Tables and many published data sets hold a list or an object as a string of JSON. An empty string is none.
Result<jinja::Value> unquoted(const jinja::Value &value);

} // namespace hlx
