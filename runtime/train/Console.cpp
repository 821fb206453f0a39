#include "runtime/train/Console.h"

#include "runtime/support/System.h"
#include "runtime/support/Text.h"

#include <cinttypes>
#include <cmath>

namespace hlx::train {
namespace {

constexpr double kSecondsBetweenLines = 10, kSecondsBetweenBars = 0.1;
constexpr int kWidestBar = 30;
constexpr const char *kEraseLine = "\r\x1b[K";

} // namespace

void Tally::add(const StepResult &result) {
  ++steps;
  tokens += result.tokens;
  scores += result.scores;
  seconds += result.seconds;
  exchangeSeconds += result.exchangeSeconds.value_or(0);
}

std::string Tally::describeSpeed() const {
  const double speed = tokens / std::max(seconds, 1e-9);
  return (speed < 10 ? formatted("%.2f", speed) : describeCount(std::llround(speed))) + " tokens/s";
}

std::string describeDuration(double seconds) {
  const long long whole = std::llround(seconds);
  if (whole >= 3600)
    return formatted("%lldh %02lldm", whole / 3600, whole / 60 % 60);
  if (whole >= 100)
    return formatted("%lldm %02llds", whole / 60, whole % 60);
  return seconds < 0.1 ? formatted("%.2f ms", seconds * 1000) : formatted("%.*f s", seconds < 10 ? 2 : 1, seconds);
}

Console::Console(bool isSilent, uint64_t logEvery)
    : isSilent(isSilent), hasBar(!isSilent && isTerminal(stderr) && environmentVariable("TERM") != "dumb"),
      logEvery(logEvery) {}

void Console::clearBar() {
  if (std::exchange(isBarShown, false))
    std::fputs(kEraseLine, stderr);
}

void Console::print(const std::string &line) {
  clearBar();
  if (!isSilent)
    std::fputs((line + '\n').c_str(), stderr);
}

void Console::start(Position from, uint64_t lastStep, uint64_t epochSize, uint64_t examplesPerStep) {
  this->lastStep = lastStep;
  this->epochSize = epochSize;
  epochsDone = from.examples / epochSize;
  lastEpoch = (from.examples + (lastStep - std::min(lastStep, from.step)) * examplesPerStep) / epochSize;
}

std::string Console::describeStep(const StepResult &result) const {
  return formatted("step %" PRIu64 "/%" PRIu64, result.position.step, lastStep);
}

std::string Console::describeTimeLeft(const StepResult &result) const {
  const uint64_t steps = lastStep - result.position.step;
  return steps == 0 ? "done" : describeDuration(run.seconds / run.steps * steps) + " left";
}

void Console::show(const StepResult &result) {
  if (isSilent)
    return;
  for (Tally *tally : {&run, &epoch, &sinceLine, &sinceBar})
    tally->add(result);
  auto describeMeans = [&](const Tally &tally) {
    return joined(describeStep(result), "  ", tally.scores.describeMean(tally.steps),
                  formatted("  lr %.2e  ", result.learningRate));
  };

  const bool endsEpoch = result.position.examples / epochSize > epochsDone;
  const bool isLineDue = logEvery > 0 ? result.position.step % logEvery == 0
                                      : !hasBar && (run.steps == 1 || result.position.step == lastStep ||
                                                    sinceLine.seconds >= kSecondsBetweenLines);
  if (endsEpoch) {
    epochsDone = result.position.examples / epochSize;
    print(joined("epoch ", epochsDone, "/", lastEpoch, "  ", describeMeans(epoch), "time ",
                 describeDuration(epoch.seconds), "  ", epoch.describeSpeed()));
    epoch = sinceLine = {};
  } else if (isLineDue) {
    print(describeMeans(sinceLine) + sinceLine.describeSpeed() + "  " + describeTimeLeft(result));
    sinceLine = {};
  }
  if (result.validation)
    print(describeStep(result) + "  validation " + result.validation->describeMean());
  if (hasBar && (!isBarShown || sinceBar.seconds >= kSecondsBetweenBars))
    drawBar(result);
}

void Console::drawBar(const StepResult &result) {
  std::string text = formatted("%s  loss %.4f  %s  %s", describeStep(result).c_str(), sinceBar.meanLoss(),
                               sinceBar.describeSpeed().c_str(), describeTimeLeft(result).c_str());
  // A line that wraps could not be erased.
  const int columns = std::max(terminalColumns(stderr) - 1, 1);
  if (int width = std::min<int>(kWidestBar, columns - std::ssize(text) - 3); width >= 5) {
    const size_t done = width * result.position.step / lastStep;
    text = '[' + std::string(done, '#') + std::string(width - done, '.') + "] " + text;
  }
  std::fputs((kEraseLine + text.substr(0, columns)).c_str(), stderr);
  isBarShown = true;
  sinceBar = {};
}

} // namespace hlx::train
