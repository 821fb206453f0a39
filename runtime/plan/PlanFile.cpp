#include "runtime/plan/PlanFile.h"

#include "runtime/plan/PlanHeader.h"
#include "runtime/plan/PlanVerifier.h"
#include "runtime/plan/StoredWeights.h"
#include "runtime/support/Lists.h"
#include "runtime/support/Parallel.h"
#include "runtime/support/Text.h"

#include <cstring>

namespace hlx {
namespace {

/// A failure completes a sentence about the file.
Result<PlanHeader> readHeader(std::span<const std::byte> bytes) {
  if (bytes.empty())
    return Status::error("is empty");
  PlanHeader header;
  std::memcpy(&header, bytes.data(), std::min(bytes.size(), sizeof header));
  if (header.magic != kPlanMagic)
    return Status::error("is not an HLX plan; `hlxc MODEL -o PLAN` makes one");
  if (header.version > kPlanFormatVersion)
    return Status::error("has format version ", header.version, ", but this HLX reads versions up to ",
                         kPlanFormatVersion, "; use a newer HLX, or compile the model again");
  if (bytes.size() < sizeof header)
    return Status::error("is truncated inside its header");
  if (header.headerChecksum != header.computeChecksum() || header.version == 0 ||
      (header.tableBytes | header.dataBytes) % kPlanAlignment || (header.tableBytes | header.dataBytes) >> 62)
    return Status::error("is damaged: its header does not match its checksum");
  uint64_t expected = sizeof header + header.tableBytes + header.dataBytes;
  if (bytes.size() != expected)
    return Status::error(bytes.size() < expected ? "is truncated" : "is damaged", ": it has ", bytes.size(),
                         " bytes instead of ", expected);
  return header;
}

Status verifyBlobs(const plan::Plan &plan, std::span<const std::byte> data) {
  struct Check {
    const plan::Blob *blob;
    std::string_view name;
    bool intact = false;
  };
  std::vector<Check> checks;
  for (const plan::Tensor *tensor : *plan.tensors())
    if (tensor->data())
      checks.push_back({tensor->data(), nameOf(*tensor)});
  if (plan.tokenizer())
    checks.push_back({plan.tokenizer()->json(), "tokenizer.json"});

  parallelFor(checks.size(), [&](size_t index) {
    const plan::Blob &blob = *checks[index].blob;
    auto padded = data.subspan(blob.offset(), alignUp(blob.size(), kPlanAlignment));
    checks[index].intact =
        checksum(padded.first(blob.size())) == blob.checksum() &&
        std::ranges::all_of(padded.subspan(blob.size()), [](std::byte b) { return b == std::byte(); });
  });
  for (const Check &check : checks)
    if (!check.intact)
      return Status::error("the data of ", inQuotes(check.name), " does not match its checksum");
  return {};
}

Status verifyContents(const PlanHeader &header, std::span<const std::byte> table, std::span<const std::byte> data) {
  if (checksum(table) != header.tableChecksum)
    return Status::error("its table does not match its checksum");
  HLX_TRY(verifyPlanTable(table, data.size()));
  return verifyBlobs(*plan::GetPlan(table.data()), data);
}

} // namespace

Result<std::shared_ptr<const PlanFile>> PlanFile::open(const std::string &path) {
  HLX_ASSIGN(SharedBytes bytes, mapFile(path));
  return parse(bytes, path);
}

Result<std::shared_ptr<const PlanFile>> PlanFile::parse(const SharedBytes &bytes, const std::string &name) {
  Result<PlanHeader> header = readHeader(bytes.bytes);
  if (!header.ok())
    return Status::error(inQuotes(name), " ", header.status().message());
  auto file = std::make_shared<PlanFile>();
  std::span<const std::byte> table = bytes.bytes.subspan(sizeof(PlanHeader), header->tableBytes);
  file->data = bytes.slice(sizeof(PlanHeader) + table.size(), header->dataBytes);
  if (Status status = verifyContents(*header, table, file->data.bytes); !status.ok())
    return Status::error(inQuotes(name), " is damaged: ", status.message());

  file->path = name;
  file->root = plan::GetPlan(table.data());
  for (const plan::Tensor *tensor : *file->root->tensors())
    file->tensorsByName[{tensor->role(), nameOf(*tensor)}] = tensor;
  return std::shared_ptr<const PlanFile>(file);
}

const plan::Tensor *PlanFile::findTensor(plan::Role role, std::string_view tensorName) const {
  auto found = tensorsByName.find({role, tensorName});
  return found == tensorsByName.end() ? nullptr : found->second;
}

std::vector<const plan::Tensor *> PlanFile::tensors(plan::Role role) const {
  std::vector<const plan::Tensor *> matching;
  for (const plan::Tensor *tensor : *root->tensors())
    if (tensor->role() == role)
      matching.push_back(tensor);
  return matching;
}

bool PlanFile::hasEntry(std::string_view entryName) const {
  return std::all_of(root->programs()->begin(), root->programs()->end(),
                     [&](const plan::Program *program) { return findEntry(*program, entryName) != nullptr; });
}

uint64_t PlanFile::countElements(plan::Role role) const {
  uint64_t count = 0;
  for (const plan::Tensor *tensor : tensors(role)) {
    count += elementCount(shapeOf(*tensor));
    // Scales are tensors of the same role, but no weights.
    if (const plan::Tensor *scales = storageOf(*this, *tensor).scales)
      count -= elementCount(shapeOf(*scales));
  }
  return count;
}

const plan::Entry *findEntry(const plan::Program &program, std::string_view name) {
  for (const plan::Entry *entry : *program.entries())
    if (entry->name()->string_view() == name)
      return entry;
  return nullptr;
}

std::string describeEntries(const plan::Program &program) {
  return commaSeparated(*program.entries(),
                        [](const plan::Entry *entry) { return printable(entry->name()->string_view()); });
}

} // namespace hlx
