#include "runtime/train/LossCurve.h"

#include "runtime/support/Text.h"

#include <algorithm>
#include <cmath>

namespace hlx::train {
namespace {

using Point = LossCurve::Series::Point;

constexpr size_t kMaxPoints = 1024;
constexpr int kWidth = 720, kHeight = 420;
constexpr int kLeft = 64, kRight = kWidth - 28, kTop = 44, kBottom = kHeight - 48;

Point merged(const Point &first, const Point &second) {
  const double share = static_cast<double>(second.count) / (first.count + second.count);
  return {std::lerp(first.step, second.step, share), std::lerp(first.value, second.value, share),
          first.count + second.count};
}

/// A range whose ends and ticks are round numbers, laid over pixels.
class Axis {
public:
  Axis(double least, double most, double smallestTick, int firstPixel, int lastPixel)
      : firstPixel(firstPixel), lastPixel(lastPixel) {
    const double wanted = std::max((most - least) / 8, smallestTick);
    const double power = std::pow(10, std::floor(std::log10(wanted)));
    tick = power * (wanted <= power ? 1 : wanted <= 2 * power ? 2 : wanted <= 5 * power ? 5 : 10);
    low = std::floor(least / tick) * tick;
    intervals = std::max(1, static_cast<int>(std::ceil((most - low) / tick)));
  }

  double pixelOf(double value) const { return std::lerp(firstPixel, lastPixel, (value - low) / (intervals * tick)); }
  std::vector<double> ticks() const {
    std::vector<double> values;
    for (int i = 0; i <= intervals; ++i)
      values.push_back(low + i * tick);
    return values;
  }

private:
  double firstPixel, lastPixel, tick = 1, low = 0;
  int intervals = 1;
};

std::string label(double x, double y, const char *anchor, const std::string &text, const char *colour = "#444") {
  std::string escaped;
  for (char letter : printable(text))
    escaped += letter == '<' ? "&lt;" : letter == '>' ? "&gt;" : letter == '&' ? "&amp;" : std::string(1, letter);
  return formatted(R"(<text x="%.1f" y="%.1f" text-anchor="%s" fill="%s">%s</text>)", x, y, anchor, colour,
                   escaped.c_str()) +
         '\n';
}

std::string grid(const Axis &steps, const Axis &losses) {
  std::string svg;
  for (double loss : losses.ticks()) {
    const double y = losses.pixelOf(loss);
    svg += formatted("<path d=\"M%d %.1fH%d\" stroke=\"#ddd\"/>\n", kLeft, y, kRight);
    svg += label(kLeft - 8, y + 4, "end", formatted("%.6g", loss));
  }
  for (double step : steps.ticks())
    svg += label(steps.pixelOf(step), kBottom + 18, "middle", describeCount(std::llround(step)));
  return svg + label((kLeft + kRight) / 2.0, kHeight - 10, "middle", "step");
}

std::string line(const std::vector<Point> &points, const Axis &steps, const Axis &losses, const char *colour) {
  std::string svg = formatted(R"(<polyline fill="none" stroke="%s" stroke-width="1.5" points=")", colour);
  for (const Point &point : points)
    svg += formatted("%.1f,%.1f ", steps.pixelOf(point.step), losses.pixelOf(point.value));
  return svg + "\"/>\n";
}

} // namespace

void LossCurve::Series::add(uint64_t step, double value) {
  if (!std::isfinite(value))
    return;
  const Point point{static_cast<double>(step), value, 1};
  if (!means.empty() && means.back().count < valuesPerPoint) {
    means.back() = merged(means.back(), point);
    return;
  }
  if (means.size() == kMaxPoints) {
    for (size_t i = 0; i < kMaxPoints / 2; ++i)
      means[i] = merged(means[2 * i], means[2 * i + 1]);
    means.resize(kMaxPoints / 2);
    valuesPerPoint *= 2;
  }
  means.push_back(point);
}

std::string LossCurve::toSvg(const std::string &title) const {
  constexpr const char *kTrainingColour = "#2b6cb0", *kValidationColour = "#c05621";
  std::vector<Point> all = training.points();
  all.insert(all.end(), validation.points().begin(), validation.points().end());
  if (all.empty())
    all.emplace_back();
  const auto [first, last] = std::ranges::minmax(all, {}, &Point::step);
  const auto [lowest, highest] = std::ranges::minmax(all, {}, &Point::value);
  const Axis steps(first.step, last.step, 1, kLeft, kRight);
  const Axis losses(lowest.value, highest.value, std::max(std::abs(highest.value) * 1e-4, 1e-12), kBottom, kTop);

  std::string svg = formatted("<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %d %d\" width=\"%d\" "
                              "font-family=\"sans-serif\" font-size=\"13\">\n"
                              "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n",
                              kWidth, kHeight, kWidth);
  svg += label(kLeft, 24, "start", title) + grid(steps, losses);
  svg += line(training.points(), steps, losses, kTrainingColour);
  svg += label(kRight, 16, "end", "training loss", kTrainingColour);
  if (!validation.points().empty()) {
    svg += line(validation.points(), steps, losses, kValidationColour);
    const Point best = std::ranges::min(validation.points(), {}, &Point::value);
    svg += formatted("<circle cx=\"%.1f\" cy=\"%.1f\" r=\"3.5\" fill=\"%s\"/>\n", steps.pixelOf(best.step),
                     losses.pixelOf(best.value), kValidationColour);
    svg += label(kRight, 34, "end", formatted("validation loss, best %.4f", best.value), kValidationColour);
  }
  return svg + "</svg>\n";
}

} // namespace hlx::train
