#include "runtime/data/JsonRecord.h"

#include "runtime/support/LetterCase.h"
#include "runtime/support/Text.h"

#include <nlohmann/json.hpp>

namespace hlx::data {
namespace {

/// Collects the wanted strings of the outermost object. Unlike a parsed tree, the events show duplicate keys.
class RecordEvents final : public nlohmann::json_sax<nlohmann::json> {
public:
  std::optional<std::string> text, prompt, completion;
  std::string firstOtherKey;
  Status failure;

  bool key(std::string &name) override {
    if (depth != 1)
      return true;
    currentKey = name;
    name = lowered(name);
    wanted = name == "text" ? &text : name == "prompt" ? &prompt : name == "completion" ? &completion : nullptr;
    if (!wanted && firstOtherKey.empty())
      firstOtherKey = currentKey;
    return !wanted || !*wanted || fail("the key ", inQuotes(currentKey), " appears twice");
  }
  bool string(std::string &value) override {
    if (!wanted)
      return otherValue("a string");
    *std::exchange(wanted, nullptr) = std::move(value);
    return true;
  }
  bool null() override { return otherValue("null"); }
  bool boolean(bool) override { return otherValue("a boolean"); }
  bool number_integer(int64_t) override { return otherValue("a number"); }
  bool number_unsigned(uint64_t) override { return otherValue("a number"); }
  bool number_float(double, const std::string &) override { return otherValue("a number"); }
  bool binary(binary_t &) override { return otherValue("binary"); }
  bool start_object(size_t) override { return (depth == 0 || otherValue("an object")) && changeDepth(1); }
  bool start_array(size_t) override { return otherValue("an array") && changeDepth(1); }
  bool end_object() override { return changeDepth(-1); }
  bool end_array() override { return changeDepth(-1); }
  bool parse_error(size_t position, const std::string &, const nlohmann::json::exception &error) override {
    // "... column 5: syntax error while parsing value - invalid literal; last read: '...'"
    std::string_view cause = error.what();
    if (size_t dash = cause.find(" - "); dash != cause.npos)
      cause.remove_prefix(dash + 3);
    return fail("not valid JSON at column ", position, ": ", printable(cause.substr(0, cause.find("; last read"))),
                " (JSON Lines has one whole object on each line)");
  }

private:
  template <typename... Parts>
  bool fail(const Parts &...parts) {
    failure = Status::error(parts...);
    return false;
  }
  bool otherValue(const char *kind) {
    if (depth == 0)
      return fail("found ", kind, R"(, but each line must be an object such as {"text": "..."})");
    return !wanted || fail(inQuotes(currentKey), " is ", kind, ", but must be a string");
  }
  bool changeDepth(int change) {
    depth += change;
    return true;
  }

  int64_t depth = 0;
  std::string currentKey;
  std::optional<std::string> *wanted = nullptr;
};

} // namespace

Result<JsonRecord> parseJsonRecord(std::string_view line) {
  RecordEvents found;
  if (!nlohmann::json::sax_parse(line, &found))
    return found.failure;
  if (found.text && (found.prompt || found.completion))
    return Status::error("the record has both 'text' and '", found.prompt ? "prompt" : "completion",
                         "'; keep 'text' alone, or 'prompt' with 'completion'");
  if (found.text)
    return JsonRecord{.text = std::move(*found.text)};
  if (found.prompt && found.completion)
    return JsonRecord{std::move(*found.prompt), std::move(*found.completion)};
  if (found.prompt || found.completion)
    return Status::error("the record has ",
                         found.prompt ? "'prompt' but no 'completion'" : "'completion' but no 'prompt'");
  return Status::error("the record has no 'text', nor 'prompt' and 'completion'",
                       found.firstOtherKey.empty() ? "" : "; its first key is " + inQuotes(found.firstOtherKey));
}

} // namespace hlx::data
