#include "runtime/plan/PlanFile.h"

#include "runtime/plan/PlanHeader.h"
#include "runtime/plan/PlanVerifier.h"
#include "runtime/plan/SharedWeights.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/plan/StoredWeights.h"
#include "runtime/support/Lists.h"
#include "runtime/support/Parallel.h"
#include "runtime/support/Text.h"

namespace hlx {
namespace {

/// The name of a blob that does not match its checksum, among those in the weights file or among the others.
std::optional<std::string_view> findDamagedBlob(const plan::Plan &plan, const Sections &file, bool isShared) {
  struct Check {
    const plan::Blob *blob;
    std::string_view name;
    bool intact = false;
  };
  std::vector<Check> checks;
  for (const plan::Tensor *tensor : *plan.tensors())
    if (tensor->data() && tensor->data()->is_shared() == isShared)
      checks.push_back({tensor->data(), nameOf(*tensor)});
  if (plan.tokenizer() && plan.tokenizer()->json()->is_shared() == isShared)
    checks.push_back({plan.tokenizer()->json(), "tokenizer.json"});

  parallelFor(checks.size(), [&](size_t index) {
    const plan::Blob &blob = *checks[index].blob;
    checks[index].intact = file.holds(blob.offset(), blob.size(), blob.checksum());
  });
  auto damaged = std::ranges::find(checks, false, &Check::intact);
  return damaged == checks.end() ? std::nullopt : std::optional(damaged->name);
}

Status verifyBlobs(const plan::Plan &plan, const Sections &file, bool isShared, const std::string &path) {
  if (std::optional<std::string_view> name = findDamagedBlob(plan, file, isShared))
    return Status::error(inQuotes(path), " is damaged: the data of ", inQuotes(*name), " does not match its checksum");
  return {};
}

} // namespace

Result<std::shared_ptr<const PlanFile>> PlanFile::open(const std::string &path) {
  HLX_ASSIGN(SharedBytes bytes, mapFile(path));
  return parse(bytes, path);
}

Result<std::shared_ptr<const PlanFile>> PlanFile::parse(const SharedBytes &bytes, const std::string &name) {
  Result<Sections> sections = readSections(bytes, kPlanMagic);
  if (!sections.ok())
    return Status::error(inQuotes(name), " ", sections.status().message());
  auto file = std::make_shared<PlanFile>();
  file->tableBytes = SharedBytes::copyOf(sections->table.bytes.data(), sections->table.bytes.size());
  if (Status status = verifyPlanTable(file->tableBytes.bytes, sections->data.bytes.size()); !status.ok())
    return Status::error(inQuotes(name), " is damaged: ", status.message());

  file->path = name;
  file->root = plan::GetPlan(file->tableBytes.bytes.data());
  file->data = sections->data;
  HLX_TRY(verifyBlobs(*file->root, *sections, false, name));
  if (const plan::SharedWeights *shared = file->root->shared_weights()) {
    HLX_ASSIGN(Sections weights, openSharedWeights(name, *shared));
    HLX_TRY(verifyBlobs(*file->root, weights, true, sharedWeightsPath(name, shared->key())));
    file->sharedData = weights.data;
  }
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

bool isPreparation(const plan::Entry *entry) {
  return entry->name()->string_view().starts_with(step::kPreparationPrefix);
}

std::vector<const plan::Entry *> listedEntries(const plan::Program &program) {
  std::vector<const plan::Entry *> entries(program.entries()->begin(), program.entries()->end());
  std::erase_if(entries, isPreparation);
  return entries;
}

std::string describeEntries(const plan::Program &program) {
  return commaSeparated(listedEntries(program),
                        [](const plan::Entry *entry) { return printable(entry->name()->string_view()); });
}

} // namespace hlx
