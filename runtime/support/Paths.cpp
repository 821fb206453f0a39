#include "runtime/support/Paths.h"

#include <filesystem>

#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

namespace hlx {

namespace fs = std::filesystem;

std::string extensionOf(const std::string &path) { return fs::path(path).extension().string(); }

std::string fileNameOf(const std::string &path) { return fs::path(path).filename().string(); }

bool pathExists(const std::string &path) {
  std::error_code error;
  return fs::exists(path, error);
}

bool isRegularFile(const std::string &path) {
  std::error_code error;
  return fs::is_regular_file(path, error);
}

bool isPipe(const std::string &path) {
  std::error_code error;
  return fs::is_fifo(path, error);
}

bool isSameFile(const std::string &first, const std::string &second) {
  std::error_code error;
  if (pathExists(first) || pathExists(second))
    return isRegularFile(first) && fs::equivalent(first, second, error);
  auto resolved = [&](const std::string &path) { return fs::weakly_canonical(fs::absolute(path, error), error); };
  return !resolved(first).empty() && resolved(first) == resolved(second);
}

bool claimPath(const std::string &path) {
  const int descriptor = ::open(path.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
  return descriptor >= 0 && ::close(descriptor) == 0;
}

std::vector<std::string> expandWildcards(const std::string &pattern) {
  std::vector<std::string> paths = {pattern};
  if (pattern.find('*') == std::string::npos || pathExists(pattern))
    return paths;
  glob_t matches = {};
  if (::glob(pattern.c_str(), 0, nullptr, &matches) == 0)
    paths.assign(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
  ::globfree(&matches);
  return paths;
}

} // namespace hlx
