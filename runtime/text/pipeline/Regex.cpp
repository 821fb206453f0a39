#include "runtime/text/pipeline/Regex.h"

#include "runtime/support/Text.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#define PCRE2_STATIC
#include <pcre2.h>

namespace hlx {
namespace {

/// Bound the backtracking of one match, so that a pathological pattern fails instead of hanging. The usual patterns
/// walk back over a long run of spaces a few times, so the limit grows with the text.
constexpr uint64_t kLeastMatchLimit = 50'000'000, kMatchLimitPerByte = 8;
constexpr size_t kJitStackBytes = 64 << 20;

std::string describeError(int code) {
  PCRE2_UCHAR text[256] = {};
  pcre2_get_error_message(code, text, sizeof text);
  return reinterpret_cast<const char *>(text);
}

/// Tokenizers are made with Oniguruma, whose \s is Unicode's White_Space. PCRE2's also takes U+180E.
std::string withUnicodeSpaces(std::string_view pattern) {
  std::string result;
  for (size_t i = 0; i < pattern.size(); ++i) {
    result += pattern[i];
    if (pattern[i] != '\\' || i + 1 == pattern.size())
      continue;
    char escaped = pattern[++i];
    if (escaped == 's' || escaped == 'S')
      result += escaped == 's' ? "p{White_Space}" : "P{White_Space}";
    else
      result += escaped;
  }
  return result;
}

template <auto Free>
struct Freer {
  void operator()(auto *object) const { Free(object); }
};

/// What a match writes to. Each thread has its own, so that they can share patterns.
struct Scratch {
  Scratch() { pcre2_jit_stack_assign(context.get(), nullptr, stack.get()); }

  std::unique_ptr<pcre2_match_data, Freer<pcre2_match_data_free>> data{pcre2_match_data_create(1, nullptr)};
  std::unique_ptr<pcre2_match_context, Freer<pcre2_match_context_free>> context{pcre2_match_context_create(nullptr)};
  std::unique_ptr<pcre2_jit_stack, Freer<pcre2_jit_stack_free>> stack{
      pcre2_jit_stack_create(32 << 10, kJitStackBytes, nullptr)};
};

} // namespace

struct Regex::State {
  std::unique_ptr<pcre2_code, Freer<pcre2_code_free>> code;
};

Result<Regex> Regex::compile(std::string_view pattern) {
  return compile(withUnicodeSpaces(pattern), PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C);
}

Result<Regex> Regex::literal(std::string_view text) { return compile(text, PCRE2_UTF | PCRE2_LITERAL); }

Result<Regex> Regex::compile(std::string_view pattern, uint32_t options) {
  Regex regex;
  regex.state = std::make_shared<State>();
  State &state = *regex.state;
  int error = 0;
  PCRE2_SIZE offset = 0;
  state.code.reset(
      pcre2_compile(reinterpret_cast<PCRE2_SPTR>(pattern.data()), pattern.size(), options, &error, &offset, nullptr));
  if (!state.code)
    return Status::error("the pattern ", inQuotes(pattern), " is not valid: ", describeError(error));
  // Where the system forbids generated code this fails, and PCRE2 interprets the pattern to the same result.
  pcre2_jit_compile(state.code.get(), PCRE2_JIT_COMPLETE);
  return regex;
}

Status Regex::find(std::string_view text, size_t from, Match &match) const {
  thread_local const Scratch scratch;
  pcre2_set_match_limit(scratch.context.get(),
                        std::min<uint64_t>(kLeastMatchLimit + kMatchLimitPerByte * (text.size() - from), UINT32_MAX));
  int result = pcre2_match(state->code.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), from,
                           PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, scratch.data.get(), scratch.context.get());
  if (result == PCRE2_ERROR_NOMATCH) {
    match = {text.size(), text.size()};
    return {};
  }
  if (result < 0)
    return Status::error("the tokenizer's pattern failed on this text: ", describeError(result));
  const PCRE2_SIZE *ends = pcre2_get_ovector_pointer(scratch.data.get());
  if (ends[0] < from || ends[1] <= ends[0])
    return Status::error("the tokenizer's pattern does not advance through the text");
  match = {ends[0], ends[1]};
  return {};
}

} // namespace hlx
