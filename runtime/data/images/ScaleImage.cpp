// Bilinear scaling whose filter widens as the image shrinks, so that every source pixel counts. Image models are
// trained on pictures that were scaled this way.
#include "runtime/data/images/Image.h"

#include <algorithm>
#include <cmath>

namespace hlx::data {
namespace {

/// The source pixels along one axis that make a pixel of the result.
struct Filter {
  int64_t first;
  std::vector<float> weights;
};

std::vector<Filter> filtersAlong(int64_t sourceLength, int64_t length, double scale) {
  const double start = (sourceLength - length * scale) / 2, reach = std::max(scale, 1.0);
  std::vector<Filter> filters;
  for (int64_t index = 0; index < length; ++index) {
    const double centre = start + (index + 0.5) * scale;
    Filter &filter = filters.emplace_back(std::max<int64_t>(std::llround(centre - reach), 0));
    float total = 0;
    for (int64_t source = filter.first; source < std::min<int64_t>(std::llround(centre + reach), sourceLength);
         ++source)
      total += filter.weights.emplace_back(std::max(1 - std::abs(source + 0.5 - centre) / reach, 0.0));
    for (float &weight : filter.weights)
      weight /= total;
  }
  return filters;
}

} // namespace

std::vector<uint8_t> cropAndScale(const Image &image, ImageSize size) {
  const double scale = std::min(double(image.size.height) / size.height, double(image.size.width) / size.width);
  const std::vector<Filter> across = filtersAlong(image.size.width, size.width, scale);
  std::vector<float> row(image.size.width * size.channels);
  std::vector<uint8_t> result;
  result.reserve(size.values());
  for (const Filter &down : filtersAlong(image.size.height, size.height, scale)) {
    std::ranges::fill(row, 0);
    for (size_t tap = 0; tap < down.weights.size(); ++tap)
      for (size_t index = 0; index < row.size(); ++index)
        row[index] += down.weights[tap] * image.values[(down.first + tap) * row.size() + index];
    for (const Filter &filter : across)
      for (int64_t channel = 0; channel < size.channels; ++channel) {
        float sum = 0;
        for (size_t tap = 0; tap < filter.weights.size(); ++tap)
          sum += filter.weights[tap] * row[(filter.first + tap) * size.channels + channel];
        result.push_back(static_cast<uint8_t>(std::min(std::lround(sum), 255L)));
      }
  }
  return result;
}

} // namespace hlx::data
