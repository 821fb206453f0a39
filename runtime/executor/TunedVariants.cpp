#include "runtime/executor/TunedVariants.h"

#include "runtime/support/Checksum.h"
#include "runtime/support/Paths.h"
#include "runtime/support/System.h"
#include "runtime/support/Text.h"
#include "runtime/tensor/WeightChecksums.h"

#include <charconv>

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
  return joined(*folder, "/tuned-", hexChecksum(std::as_bytes(std::span(parts))), ".txt");
}

/// Takes a number and the character that must follow it.
template <typename Number>
bool readNumber(std::string_view &text, Number &number, char next) {
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end == text.end() || *end != next)
    return false;
  text = {end + 1, text.end()};
  return true;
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
  if (!path || !pathExists(*path))
    return {};
  Status damaged = Status::error(inQuotes(*path), " is damaged; delete it, or run hlx-run --autotune again");
  HLX_ASSIGN(SharedBytes file, mapFile(*path));
  TunedVariants variants;
  for (std::string_view text = file.text(); !text.empty();) {
    uint64_t kernel = 0;
    if (!readNumber(text, kernel, ' ') || !readNumber(text, variants[kernel], '\n'))
      return damaged;
  }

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
