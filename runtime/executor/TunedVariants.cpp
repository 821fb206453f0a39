#include "runtime/executor/TunedVariants.h"

#include "runtime/support/Checksum.h"
#include "runtime/support/System.h"
#include "runtime/support/Text.h"

#include <filesystem>
#include <sstream>

namespace hlx {
namespace {

uint64_t checksumOf(const flatbuffers::Vector<uint32_t> *words) {
  return words ? checksum(std::as_bytes(std::span(words->data(), words->size()))) : 0;
}

/// It has a line for each choice: the key of a kernel, and the position of its variant.
std::optional<std::string> fileOf(const Selection &selection) {
  std::optional<std::string> folder = cacheFolder();
  if (!folder)
    return std::nullopt;
  std::vector<uint64_t> parts{checksum(selection.device.name), checksum(selection.device.driver)};
  for (const plan::Module *module : *selection.program->modules())
    parts.push_back(checksumOf(module->spirv()));
  return joined(*folder, "/tuned-", std::hex, checksum(std::as_bytes(std::span(parts))), ".txt");
}

} // namespace

uint64_t kernelKeyOf(const plan::Dispatch &dispatch) {
  std::vector<uint64_t> parts;
  for (const plan::Variant *variant : *dispatch.variants())
    parts.insert(parts.end(), {variant->module_(), checksumOf(variant->constants()), checksumOf(variant->grid())});
  return checksum(std::as_bytes(std::span(parts)));
}

Result<std::string> saveTunedVariants(const Selection &selection, const TunedVariants &variants) {
  std::optional<std::string> path = fileOf(selection);
  if (!path)
    return Status::error("there is no folder in which to keep the choices; set HLX_CACHE_DIR");
  std::string text;
  for (auto [kernel, position] : variants)
    text += joined(kernel, " ", position, "\n");
  HLX_TRY(writeFile(*path, text));
  return *path;
}

Status loadTunedVariants(Selection &selection) {
  std::optional<std::string> path = fileOf(selection);
  if (std::error_code ignored; !path || !std::filesystem::exists(*path, ignored))
    return {};
  Status damaged = Status::error(inQuotes(*path), " is damaged; delete it, or run hlx-run --autotune again");
  HLX_ASSIGN(SharedBytes file, mapFile(*path));
  std::istringstream lines{std::string(file.text())};
  TunedVariants variants;
  for (uint64_t kernel = 0; lines >> kernel;)
    if (!(lines >> variants[kernel]))
      return damaged;
  if (!lines.eof())
    return damaged;

  for (const plan::Entry *entry : *selection.program->entries())
    for (const plan::Dispatch *dispatch : *entry->dispatches()) {
      auto choice = variants.find(kernelKeyOf(*dispatch));
      if (choice == variants.end())
        continue;
      if (choice->second >= dispatch->variants()->size() || !selection.fits(*dispatch->variants()->Get(choice->second)))
        return damaged;
      selection.tuned[dispatch] = dispatch->variants()->Get(choice->second);
    }
  if (!selection.tuned.empty())
    selection.remarks += "; with the kernels that --autotune chose";
  return {};
}

} // namespace hlx
