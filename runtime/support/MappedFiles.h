// Another program may rewrite a file in place, as `cp` and `>` do, while this one has it mapped. The mapping then shows
// the new bytes, and a read past the new end raises SIGBUS. A file that is replaced by renaming stays as it was.
#pragma once

#include "runtime/support/Files.h"

namespace hlx {

/// For mapFile: maps an open regular file that is not empty, and remembers its size and time.
Result<SharedBytes> mapDescriptor(int descriptor, const std::string &path);

/// Whether the bytes are mapped from a file that has been rewritten since.
bool isRewritten(const SharedBytes &bytes);

/// From now on, reading a mapped file that was cut short ends the process with an error that names the file, unless a
/// FileWatch has the file. For programs only: a library leaves signals alone.
void catchTruncatedFiles(const char *programName);

struct Mapping;

/// Lets long work outlive a change to its files. One that was cut short reads as zeros, so call check() after reading
/// and before using what was read.
class FileWatch {
public:
  /// Watches all files that are mapped now, but for one that the work will not read again.
  static FileWatch ofMappedFiles(const std::string &exceptPath);

  /// Fails, now and from then on, if a file has been rewritten. Of many files, each call looks at a few in turn.
  Status check();

private:
  std::vector<std::shared_ptr<Mapping>> mappings;
  size_t next = 0;
  Status outcome;
};

} // namespace hlx
