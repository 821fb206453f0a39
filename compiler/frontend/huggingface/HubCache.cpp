#include "compiler/frontend/huggingface/HubCache.h"

#include "runtime/support/Files.h"
#include "runtime/support/Text.h"

#include "llvm/ADT/Twine.h"
#include "llvm/Support/Regex.h"

#include <cstdlib>
#include <filesystem>

namespace hlx::huggingface {
namespace {

namespace fs = std::filesystem;
using llvm::StringRef;

constexpr const char *kFolderPrefix = "models--", *kSeparator = "--";

/// By the variables that `huggingface_hub` reads, in its order.
fs::path cacheFolder() {
  constexpr std::pair<const char *, const char *> kPlaces[] = {{"HF_HUB_CACHE", ""},
                                                               {"HUGGINGFACE_HUB_CACHE", ""},
                                                               {"HF_HOME", "hub"},
                                                               {"XDG_CACHE_HOME", "huggingface/hub"},
                                                               {"HOME", ".cache/huggingface/hub"}};
  for (auto [variable, below] : kPlaces)
    if (const char *value = std::getenv(variable); value && *value)
      return fs::path(value) / below;
  return {};
}

/// A model's file in a folder that happens to be missing is no repository.
bool looksLikeRepository(StringRef path) {
  return llvm::Regex("^[[:alnum:]_][[:alnum:]_.-]*/[[:alnum:]_][[:alnum:]_.-]*$").match(path) &&
         !llvm::Regex("\\.(onnx|onnxtxt|ya?ml|gguf|json|safetensors)$", llvm::Regex::IgnoreCase).match(path);
}

} // namespace

Result<std::string> resolveRepository(const std::string &path) {
  std::error_code ignored;
  if (!looksLikeRepository(path) || fs::exists(fs::symlink_status(path, ignored)))
    return path;
  auto [owner, name] = StringRef(path).split('/');
  fs::path repository = cacheFolder() / joined(kFolderPrefix, owner.str(), kSeparator, name.str());
  if (Result<SharedBytes> commit = mapFile((repository / "refs" / "main").string()); commit.ok()) {
    fs::path snapshot = repository / "snapshots" / fs::path(StringRef(commit->text()).trim().str()).filename();
    if (fs::is_directory(snapshot, ignored))
      return snapshot.string();
  }
  return Status::error("cannot open ", inQuotes(path), ": there is no such file or folder, nor such a model in the ",
                       "Hugging Face cache; to download one, run: hf download ", path);
}

std::optional<std::string> repositoryOf(const std::string &folder) {
  std::error_code ignored;
  fs::path snapshots = fs::canonical(folder, ignored).parent_path();
  std::string cached = snapshots.parent_path().filename().string();
  StringRef repository = cached;
  if (snapshots.filename() != "snapshots" || !repository.consume_front(kFolderPrefix))
    return std::nullopt;
  auto [owner, name] = repository.split(kSeparator);
  return name.empty() ? owner.str() : (owner + "/" + name).str();
}

std::string shortNameOf(const std::string &folder) {
  std::error_code ignored;
  return fs::path(repositoryOf(folder).value_or(fs::canonical(folder, ignored).string())).filename().string();
}

} // namespace hlx::huggingface
