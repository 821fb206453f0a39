// Frozen weights in a file of their own, which every plan of the same weights in a folder shares.
#pragma once

#include "runtime/plan/BlobSection.h"

namespace hlx {

/// The file beside a plan. `key` is a checksum of what the weights were made from.
std::string sharedWeightsPath(const std::string &planPath, uint64_t key);

/// Writes the file, unless an intact one is there already. Either way the blobs' records get their checksums. Returns
/// whether it wrote.
Result<bool> writeSharedWeights(const std::string &path, const BlobSection &blobs);

/// Checks the file's structure and size. The plan has the checksums of its blobs.
Result<Sections> openSharedWeights(const std::string &planPath, const plan::SharedWeights &expected);

} // namespace hlx
