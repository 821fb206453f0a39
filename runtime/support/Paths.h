#pragma once

#include <string>
#include <vector>

namespace hlx {

/// With its dot, or empty.
std::string extensionOf(const std::string &path);
std::string fileNameOf(const std::string &path);
bool pathExists(const std::string &path);
bool isRegularFile(const std::string &path);
bool isPipe(const std::string &path);
/// Whether both name one regular file, which need not exist yet.
bool isSameFile(const std::string &first, const std::string &second);
/// Creates an empty file, unless the name is taken. Of processes that try the same name, one succeeds.
bool claimPath(const std::string &path);
/// The sorted paths that match a pattern with `*`. Just the pattern if it names a file itself, or matches none.
std::vector<std::string> expandWildcards(const std::string &pattern);

} // namespace hlx
