#pragma once

#include "runtime/support/Status.h"

#include <cstdint>
#include <span>
#include <vector>

namespace hlx::data {

struct ImageSize {
  int64_t height = 0, width = 0;
  /// One for grey, or three for red, green and blue.
  int64_t channels = 0;

  int64_t values() const { return height * width * channels; }
};

struct Image {
  ImageSize size;
  /// Row by row, with the channels of a pixel side by side.
  std::vector<uint8_t> values;
};

/// Reads a JPEG or a PNG file, whichever the bytes are, with so many channels.
Result<Image> decodeImage(std::span<const std::byte> bytes, int64_t channels);

/// The largest middle part of the image that has the shape of `size`, scaled to it.
std::vector<uint8_t> cropAndScale(const Image &image, ImageSize size);

} // namespace hlx::data
