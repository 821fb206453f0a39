// GoogleTest helpers for Status and Result.
#pragma once

#include "runtime/support/Status.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>

namespace hlx::test {

/// A failure ends the test with its message.
inline void must(const Status &status) {
  if (!status.ok())
    throw std::runtime_error(status.message());
}

template <typename T>
T must(Result<T> result) {
  must(result.status());
  return std::move(*result);
}

inline testing::AssertionResult failsWith(const Status &status, std::string_view cause) {
  if (!status.ok() && status.message().find(cause) != std::string::npos)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "expected a failure with \"" << cause << "\", got "
                                     << (status.ok() ? "success" : status.message());
}

template <typename T>
testing::AssertionResult failsWith(const Result<T> &result, std::string_view cause) {
  return failsWith(result.status(), cause);
}

/// An empty folder that is removed with all that it holds.
struct ScratchFolder {
  ScratchFolder() {
    if (!mkdtemp(path.data()))
      throw std::runtime_error("cannot create " + path);
  }
  ScratchFolder(const ScratchFolder &) = delete;
  ~ScratchFolder() { std::filesystem::remove_all(path); }

  std::string operator/(const std::string &name) const { return path + "/" + name; }

  std::string path = testing::TempDir() + "hlx-XXXXXX";
};

} // namespace hlx::test
