#pragma once

#include "runtime/support/Files.h"

#include <filesystem>
#include <fstream>
#include <random>

namespace hlx::fuzz {

/// For parsers that take a path. Not flushed, since that would be most of a run's time.
class InputFile {
public:
  InputFile(std::string_view extension, const uint8_t *data, size_t size)
      : path(std::filesystem::temp_directory_path() / joined("hlx-fuzz-", std::random_device()(), extension)) {
    std::ofstream(path, std::ios::binary).write(reinterpret_cast<const char *>(data), std::streamsize(size));
  }
  InputFile(const InputFile &) = delete;
  ~InputFile() { std::filesystem::remove(path); }

  const std::string path;
};

} // namespace hlx::fuzz
