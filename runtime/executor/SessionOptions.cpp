#include "runtime/executor/SessionOptions.h"

#include "runtime/support/System.h"
#include "runtime/support/Text.h"

#include <charconv>

namespace hlx {
namespace {

template <typename Number>
Status readVariable(const char *name, Number &setting) {
  std::optional<std::string> text = environmentVariable(name);
  if (!text)
    return {};
  uint64_t value;
  auto [end, error] = std::from_chars(text->data(), text->data() + text->size(), value);
  if (error != std::errc() || *end)
    return Status::error(name, " must be a whole number, not ", inQuotes(*text));
  setting = Number(value);
  return {};
}

} // namespace

Result<DebugOptions> DebugOptions::fromEnvironment() {
  DebugOptions options;
  HLX_TRY(readVariable("HLX_VALIDATE", options.validate));
  HLX_TRY(readVariable("HLX_POISON", options.poison));
  HLX_TRY(readVariable("HLX_MAX_MEMORY", options.maxMemory));
  HLX_TRY(readVariable("HLX_MAX_ALLOCATION", options.maxAllocation));
  HLX_TRY(readVariable("HLX_MAX_GRID", options.maxGrid));
  HLX_TRY(readVariable("HLX_MAX_SUBMISSION", options.maxSubmission));
  options.profile = environmentVariable("HLX_PROFILE").value_or("");
  HLX_TRY(readVariable("HLX_SKIP_SELF_TEST", options.skipsSelfTest));
  options.selfTestPlan = environmentVariable("HLX_SELF_TEST").value_or("");
  return options;
}

} // namespace hlx
