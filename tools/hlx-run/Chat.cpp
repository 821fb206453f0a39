// --chat.
#include "runtime/generate/Chat.h"
#include "runtime/support/System.h"
#include "runtime/support/Text.h"
#include "tools/hlx-run/TextModes.h"

namespace hlx {
namespace {

/// A line of standard input, with the next ones for as long as each ends in a backslash. Nothing at the input's end.
std::optional<std::string> readMessage() {
  if (isTerminal(stdin))
    std::fputs("> ", stderr);
  std::string message;
  for (int letter = std::getchar(); letter != EOF; letter = std::getchar()) {
    if (letter != '\n') {
      message += static_cast<char>(letter);
      continue;
    }
    if (message.ends_with('\r'))
      message.pop_back();
    if (!message.ends_with('\\'))
      return message;
    message.back() = '\n';
  }
  return message.empty() ? std::nullopt : std::optional(message);
}

Status answer(Chat &chat, const std::string &message, bool isJson) {
  Printer printer;
  HLX_ASSIGN(Reply reply,
             chat.replyTo(message, [&](std::string_view text) { return isJson ? Status() : printer.print(text); }));
  HLX_TRY(isJson ? printResult(joined("{", jsonMembers(reply.prompt, reply),
                                      ", \"cached_tokens\": ", reply.cachedTokens, "}\n"))
                 : printer.finishLine());
  if (reply.forgottenTurns > 0)
    std::fprintf(stderr, "note: the context is full, so the model has forgotten the oldest %s\n",
                 reply.forgottenTurns == 1 ? "turn" : joined(reply.forgottenTurns, " turns").c_str());
  if (reply.stop == StopCause::MaxTokens)
    std::fputs("note: the answer was cut short, by --max-tokens or by the end of the context\n", stderr);
  return {};
}

} // namespace

Status runChat(const CommonOptions &common, const SamplingFlags &flags,
               const std::optional<std::string> &systemPrompt) {
  HLX_ASSIGN(std::shared_ptr<const PlanFile> plan, PlanFile::open(common.plan));
  HLX_ASSIGN(PlanTokenizer tokens, loadTokenizer(*plan));
  const auto choice = common.dataFlags.find("chat-template");
  HLX_ASSIGN(ChatTemplate chatTemplate,
             ChatTemplate::load(tokens, choice == common.dataFlags.end() ? "" : choice->second));
  HLX_ASSIGN(TextRequest request, chatDefaults(tokens, {}));
  request.endTokens = chatTemplate.endTokens();
  request = flags.appliedTo(request);
  HLX_ASSIGN(Session session, openToGenerate(common, plan, request));

  Chat chat(session, *tokens.tokenizer, std::move(chatTemplate), request, systemPrompt);
  const bool isInteractive = isTerminal(stdin);
  if (isInteractive)
    std::fputs("/clear starts anew, a \\ at the end of a line continues it, and Ctrl-D ends the chat.\n", stderr);
  while (std::optional<std::string> message = readMessage()) {
    if (*message == "/clear") {
      chat.clear();
    } else if (Status status = message->empty() ? Status() : answer(chat, *message, common.json); !status.ok()) {
      if (!isInteractive)
        return status;
      std::fprintf(stderr, "hlx-run: error: %s\n", status.message().c_str());
    }
  }
  return {};
}

} // namespace hlx
