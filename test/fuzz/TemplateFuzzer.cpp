// The input is a chat template. If it parses, it renders a conversation with a tool call, whose turns are then found.
#include "runtime/text/chat/ChatTemplate.h"

using namespace hlx;

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const Result<Conversation> conversation = Conversation::parse(R"({"tools": [{"name": "f"}], "messages": [
      {"role": "system", "content": " é\n"}, {"role": "user", "content": [{"type": "text", "text": "a b"}]},
      {"role": "assistant", "content": "", "tool_calls": [{"name": "f", "arguments": {"x": -1.5, "y": [null, true]}}]},
      {"role": "tool", "content": "1"}, {"role": "assistant", "content": "<think>c</think>d"}]})");
  PlanTokenizer tokens = PlanTokenizer::ofBytes();
  tokens.config.chatTemplates["default"].assign(reinterpret_cast<const char *>(data), size);
  if (const Result<ChatTemplate> chat = ChatTemplate::load(tokens); chat.ok())
    (void)chat->encodeForTraining(*conversation, *tokens.tokenizer);
  return 0;
}
