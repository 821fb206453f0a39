#include "runtime/train/MetricsFile.h"

#include "runtime/support/Files.h"
#include "runtime/support/Paths.h"
#include "runtime/support/Text.h"

#include <cerrno>
#include <charconv>
#include <cstring>

namespace hlx::train {
namespace {

constexpr double kSecondsBetweenWrites = 0.2;

/// Reads a line that add() wrote.
std::optional<double> numberAfter(std::string_view line, std::string_view key) {
  size_t start = line.find(joined('"', key, "\": "));
  double number = 0;
  if (start == line.npos ||
      std::from_chars(line.data() + start + key.size() + 4, line.data() + line.size(), number).ec != std::errc())
    return std::nullopt;
  return number;
}

std::string jsonFieldsOf(const Scores &scores, const char *prefix) {
  std::string fields;
  for (const auto &[key, value] : scores.named())
    if (value)
      fields += joined(", \"", prefix, key, "\": ", jsonNumber(*value));
  return fields;
}

/// Lines after the checkpoint's step belong to work that was lost, and that the resumed run does again.
Result<std::string> linesUpTo(const std::string &path, const StepResult &resumed,
                              const std::function<void(const StepResult &)> &onKept) {
  HLX_ASSIGN(SharedBytes contents, mapFile(path));
  const std::string_view text = contents.text();
  std::string kept;
  for (size_t start = 0, end = text.find('\n'); end != text.npos; start = end + 1, end = text.find('\n', start)) {
    std::string line(text.substr(start, end - start));
    std::optional<double> step = numberAfter(line, "step"), loss = numberAfter(line, "loss");
    if (!step || !loss || !(*step >= 1 && *step <= resumed.position.step))
      break;
    if (*step == resumed.position.step && resumed.validation && !numberAfter(line, "val_loss") && line.ends_with('}'))
      line.insert(line.size() - 1, jsonFieldsOf(*resumed.validation, "val_"));
    StepResult result{.position = {static_cast<uint64_t>(*step)}, .scores = {*loss}};
    if (std::optional<double> validationLoss = numberAfter(line, "val_loss"))
      result.validation = Scores{*validationLoss};
    onKept(result);
    kept.append(line).push_back('\n');
  }
  return kept;
}

Status writeFailure(const std::string &path) {
  const char *cause = std::strerror(errno);
  return Status::error("cannot write ", inQuotes(path), ": ", cause);
}

} // namespace

Result<MetricsFile> MetricsFile::open(const std::string &path, const StepResult &resumed,
                                      const std::function<void(const StepResult &)> &onKept) {
  const bool continues = resumed.position.step > 0 && isRegularFile(path);
  if (continues) {
    HLX_ASSIGN(std::string kept, linesUpTo(path, resumed, onKept));
    HLX_TRY(writeFile(path, kept));
  }
  MetricsFile metrics;
  metrics.path = path;
  metrics.file = {std::fopen(path.c_str(), continues ? "ab" : "wb"), [](std::FILE *file) { return std::fclose(file); }};
  if (!metrics.file)
    return writeFailure(path);
  std::setvbuf(metrics.file.get(), nullptr, _IONBF, 0);
  return metrics;
}

Status MetricsFile::add(const StepResult &result) {
  auto field = [&](const char *key, std::optional<double> value) {
    if (value)
      pending.append(", \"").append(key).append("\": ").append(jsonNumber(*value));
  };
  pending.append("{\"step\": ").append(std::to_string(result.position.step));
  pending += jsonFieldsOf(result.scores, "");
  field("lr", result.learningRate);
  field("grad_norm", result.gradientNorm);
  field("tokens_per_s", result.tokensPerSecond());
  if (result.validation)
    pending += jsonFieldsOf(*result.validation, "val_");
  field("loss_scale", result.lossScale);
  if (result.exchangeSeconds)
    field("exchange_ms", *result.exchangeSeconds * 1000);
  pending += result.skipped ? ", \"skipped\": true}\n" : "}\n";
  pendingSeconds += result.seconds;
  return pendingSeconds < kSecondsBetweenWrites ? Status() : flush();
}

Status MetricsFile::flush() {
  const bool written = std::fwrite(pending.data(), 1, pending.size(), file.get()) == pending.size();
  pending.clear();
  pendingSeconds = 0;
  return written ? Status() : writeFailure(path);
}

} // namespace hlx::train
