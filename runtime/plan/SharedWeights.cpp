#include "runtime/plan/SharedWeights.h"

#include "runtime/support/Parallel.h"
#include "runtime/support/Paths.h"
#include "runtime/support/Text.h"

#include <atomic>
#include <cinttypes>
#include <cstring>
#include <filesystem>

namespace hlx {
namespace {

/// The table is just the checksum of each blob.
uint64_t tableBytes(const BlobSection &blobs) {
  return alignUp(blobs.records().size() * sizeof(uint64_t), kPlanAlignment);
}

std::vector<std::byte> makeTable(const BlobSection &blobs) {
  std::vector<std::byte> table(tableBytes(blobs));
  for (size_t index = 0; index < blobs.records().size(); ++index)
    std::memcpy(&table[index * sizeof(uint64_t)], &blobs.records()[index]->checksum, sizeof(uint64_t));
  return table;
}

/// Takes the checksums from the file, if it is intact.
bool reuse(const std::string &path, const BlobSection &blobs) {
  Result<SharedBytes> file = mapFile(path);
  Result<Sections> sections = file.ok() ? readSections(*file, kWeightsMagic) : file.status();
  if (!sections.ok() || sections->table.bytes.size() != tableBytes(blobs) ||
      sections->data.bytes.size() != blobs.bytes())
    return false;
  std::atomic<bool> isIntact = true;
  parallelFor(blobs.records().size(), [&](size_t index) {
    plan::BlobT &blob = *blobs.records()[index];
    std::memcpy(&blob.checksum, &sections->table.bytes[index * sizeof(uint64_t)], sizeof(uint64_t));
    if (!sections->holds(blob.offset, blob.size, blob.checksum))
      isIntact = false;
  });
  return isIntact;
}

} // namespace

std::string sharedWeightsPath(const std::string &planPath, uint64_t key) {
  std::filesystem::path plan = planPath;
  std::error_code ignored;
  // A link to a plan is moved and made freely, so the weights go with the file itself.
  if (std::filesystem::is_symlink(plan, ignored))
    plan = std::filesystem::weakly_canonical(plan, ignored);
  return plan.replace_filename(formatted("weights-%016" PRIx64 ".hlxw", key));
}

Result<bool> writeSharedWeights(const std::string &path, const BlobSection &blobs) {
  if (isRegularFile(path)) {
    if (reuse(path, blobs))
      return false;
    std::error_code ignored;
    std::filesystem::remove(path, ignored);
  }
  HLX_TRY(blobs.write(path, {.magic = kWeightsMagic}, [&] { return makeTable(blobs); }));
  return true;
}

Result<Sections> openSharedWeights(const std::string &planPath, const plan::SharedWeights &expected) {
  std::string path = sharedWeightsPath(planPath, expected.key());
  if (!pathExists(path))
    return Status::error(inQuotes(planPath), " needs its weights in ", inQuotes(path),
                         "; copy that file along with the plan, or compile with --single-file");
  HLX_ASSIGN(SharedBytes file, mapFile(path));
  Result<Sections> sections = readSections(file, kWeightsMagic);
  if (!sections.ok())
    return Status::error(inQuotes(path), " ", sections.status().message());
  if (sections->data.bytes.size() != expected.data_bytes())
    return Status::error(inQuotes(path), " holds other weights than those of ", inQuotes(planPath));
  return sections;
}

} // namespace hlx
