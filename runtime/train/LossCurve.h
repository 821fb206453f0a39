#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace hlx::train {

/// The training and validation losses of a run, in bounded memory.
class LossCurve {
public:
  /// Values by step. Neighbours are averaged once there are too many to draw.
  class Series {
  public:
    struct Point {
      double step = 0, value = 0;
      uint64_t count = 0;
    };
    void add(uint64_t step, double value);
    const std::vector<Point> &points() const { return means; }

  private:
    std::vector<Point> means;
    uint64_t valuesPerPoint = 1;
  };

  Series training, validation;

  std::string toSvg(const std::string &title) const;
};

} // namespace hlx::train
