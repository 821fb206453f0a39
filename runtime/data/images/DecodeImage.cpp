#include "runtime/data/images/Image.h"
#include "runtime/support/OptionalLibrary.h"
#include "runtime/support/Text.h"

#include <png.h>
#include <turbojpeg.h>

#include <algorithm>
#include <array>
#include <memory>

#define HLX_FIND(library, function) (library).find<decltype(&(function))>(#function)

namespace hlx::data {
namespace {

/// Above the largest cameras' pictures.
constexpr int64_t kMaxPixels = int64_t(1) << 28;

Result<Image> allocate(ImageSize size) {
  if (size.height < 1 || size.width < 1 || size.height > kMaxPixels / size.width)
    return Status::error("the image has ", size.width, " x ", size.height, " pixels, and at most ",
                         describeCount(kMaxPixels), " are read");
  return Image{size, std::vector<uint8_t>(size.values())};
}

/// These are the functions of TurboJPEG 2, which later versions keep.
Result<Image> decodeJpeg(std::span<const std::byte> bytes) {
  static const Result<SharedLibrary> library = openOptionalLibrary("libturbojpeg.so.0", "a JPEG file");
  HLX_TRY(library.status());
  const std::unique_ptr<void, decltype(&tjDestroy)> decoder(HLX_FIND(*library, tjInitDecompress)(),
                                                            HLX_FIND(*library, tjDestroy));
  auto damaged = [&] {
    return Status::error("cannot read it as JPEG: ", printable(HLX_FIND(*library, tjGetErrorStr2)(decoder.get())));
  };
  const auto *data = reinterpret_cast<const unsigned char *>(bytes.data());
  int width = 0, height = 0, subsampling = 0, colours = 0;
  if (HLX_FIND(*library, tjDecompressHeader3)(decoder.get(), data, bytes.size(), &width, &height, &subsampling,
                                              &colours))
    return damaged();
  const bool isForPrint = colours == TJCS_CMYK || colours == TJCS_YCCK;
  HLX_ASSIGN(Image image, allocate({height, width, isForPrint ? 4 : 3}));
  if (HLX_FIND(*library, tjDecompress2)(decoder.get(), data, bytes.size(), image.values.data(), width, 0, height,
                                        isForPrint ? TJPF_CMYK : TJPF_RGB, TJFLAG_LIMITSCANS))
    return damaged();
  // JPEG stores inks inverted, so each is already the light that it lets through.
  for (size_t pixel = 0; isForPrint && pixel < image.values.size(); pixel += 4)
    for (size_t ink = pixel; ink < pixel + 3; ++ink)
      image.values[ink] = image.values[ink] * image.values[pixel + 3] / 255;
  return image;
}

Result<Image> decodePng(std::span<const std::byte> bytes) {
  static const Result<SharedLibrary> library = openOptionalLibrary("libpng16.so.16", "a PNG file");
  HLX_TRY(library.status());
  png_image png{.version = PNG_IMAGE_VERSION};
  const std::unique_ptr<png_image, decltype(&png_image_free)> cleanUp(&png, HLX_FIND(*library, png_image_free));
  auto damaged = [&] { return Status::error("cannot read it as PNG: ", printable(png.message)); };
  if (!HLX_FIND(*library, png_image_begin_read_from_memory)(&png, bytes.data(), bytes.size()))
    return damaged();
  png.format = PNG_FORMAT_RGBA;
  png.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;
  HLX_ASSIGN(Image image, allocate({png.height, png.width, 4}));
  if (!HLX_FIND(*library, png_image_finish_read)(&png, nullptr, image.values.data(), 0, nullptr))
    return damaged();
  return image;
}

/// Drops a fourth channel, and weighs the colours for grey as ITU-R BT.601 does.
void keepChannels(Image &image, int64_t channels) {
  uint8_t *kept = image.values.data();
  for (size_t pixel = 0; pixel < image.values.size(); pixel += image.size.channels) {
    const uint8_t red = image.values[pixel], green = image.values[pixel + 1], blue = image.values[pixel + 2];
    if (channels == 1)
      *kept++ = (299 * red + 587 * green + 114 * blue + 500) / 1000;
    else
      kept = std::ranges::copy(std::array{red, green, blue}, kept).out;
  }
  image.size.channels = channels;
  image.values.resize(image.size.values());
}

} // namespace

Result<Image> decodeImage(std::span<const std::byte> bytes, int64_t channels) {
  const std::string_view start(reinterpret_cast<const char *>(bytes.data()), bytes.size());
  if (!start.starts_with("\x89PNG") && !start.starts_with("\xFF\xD8"))
    return Status::error("the file is neither JPEG nor PNG");
  HLX_ASSIGN(Image image, start.starts_with("\x89PNG") ? decodePng(bytes) : decodeJpeg(bytes));
  keepChannels(image, channels);
  return image;
}

} // namespace hlx::data
