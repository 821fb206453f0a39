#include "runtime/data/files/Decompressor.h"

#include "runtime/support/OptionalLibrary.h"
#include "runtime/support/Text.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

namespace hlx::data {
namespace {

constexpr std::string_view kGzipMagic = "\x1F\x8B\x08", kZstdMagic = "\x28\xB5\x2F\xFD";
/// Parallel Zstandard starts with a frame that holds no data.
constexpr std::string_view kZstdSkippedMagic = "\x50\x2A\x4D\x18";
/// Text shrinks to a third or so. A file that grows by much more would only fill the disk with its tokens.
constexpr uint64_t kMaxGrowth = 500, kAlwaysAllowedBytes = 256 << 20;

class Gzip final : public Decompressor {
public:
  explicit Gzip(std::string_view contents) : Decompressor(contents) {
    constexpr int kExpectsGzipHeader = 16;
    if (inflateInit2(&stream, kExpectsGzipHeader + MAX_WBITS) != Z_OK)
      throw std::bad_alloc();
  }
  Gzip(const Gzip &) = delete;
  ~Gzip() override { inflateEnd(&stream); }

private:
  Result<size_t> unpack(std::span<char> output) override {
    if (isBetweenFrames)
      inflateReset(&stream);
    stream.next_in = reinterpret_cast<const Bytef *>(rest.data());
    stream.avail_in = std::min<size_t>(rest.size(), UINT32_MAX);
    stream.next_out = reinterpret_cast<Bytef *>(output.data());
    stream.avail_out = output.size();
    const int result = inflate(&stream, Z_NO_FLUSH);
    if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR)
      return Status::error("the gzip data is damaged: ", stream.msg ? stream.msg : zError(result));
    rest.remove_prefix(reinterpret_cast<const char *>(stream.next_in) - rest.data());
    isBetweenFrames = result == Z_STREAM_END;
    return output.size() - stream.avail_out;
  }

  z_stream stream{};
};

class Zstd final : public Decompressor {
public:
  /// These functions have been there since version 1.0.
  Zstd(std::string_view contents, const SharedLibrary &library)
      : Decompressor(contents), library(library),
        stream(library.find<decltype(&ZSTD_createDStream)>("ZSTD_createDStream")(),
               library.find<decltype(&ZSTD_freeDStream)>("ZSTD_freeDStream")) {
    if (!stream)
      throw std::bad_alloc();
  }

private:
  Result<size_t> unpack(std::span<char> output) override {
    ZSTD_inBuffer from{rest.data(), rest.size(), 0};
    ZSTD_outBuffer to{output.data(), output.size(), 0};
    const size_t result =
        library.find<decltype(&ZSTD_decompressStream)>("ZSTD_decompressStream")(stream.get(), &to, &from);
    if (library.find<decltype(&ZSTD_isError)>("ZSTD_isError")(result))
      return Status::error("cannot unpack the Zstandard data: ",
                           library.find<decltype(&ZSTD_getErrorName)>("ZSTD_getErrorName")(result));
    rest.remove_prefix(from.pos);
    isBetweenFrames = result == 0;
    return to.pos;
  }

  SharedLibrary library;
  std::unique_ptr<ZSTD_DStream, decltype(&ZSTD_freeDStream)> stream;
};

} // namespace

bool Decompressor::isCompressed(std::string_view contents) {
  return contents.starts_with(kGzipMagic) || contents.starts_with(kZstdMagic) ||
         contents.starts_with(kZstdSkippedMagic);
}

Result<std::unique_ptr<Decompressor>> Decompressor::open(std::string_view contents) {
  if (contents.starts_with(kGzipMagic))
    return std::unique_ptr<Decompressor>(std::make_unique<Gzip>(contents));
  HLX_ASSIGN(SharedLibrary library, openOptionalLibrary("libzstd.so.1", "a Zstandard file"));
  return std::unique_ptr<Decompressor>(std::make_unique<Zstd>(contents, library));
}

Status Decompressor::read(size_t size, std::string &output) {
  size_t filled = output.size();
  output.resize(filled + size);
  while (filled < output.size() && !atEnd()) {
    const size_t restBefore = rest.size();
    HLX_ASSIGN(const size_t written, unpack(std::span(output).subspan(filled)));
    if (written == 0 && rest.size() == restBefore && !atEnd())
      return Status::error("the compressed file is truncated");
    filled += written;
    unpackedBytes += written;
  }
  output.resize(filled);
  return checkGrowth(packedBytes, unpackedBytes);
}

Status Decompressor::checkGrowth(uint64_t packedBytes, uint64_t unpackedBytes) {
  if (unpackedBytes > std::max(kAlwaysAllowedBytes, kMaxGrowth * packedBytes))
    return Status::error("the file unpacks to more than ", kMaxGrowth,
                         " times its size; if that is right, unpack it first");
  return {};
}

} // namespace hlx::data
