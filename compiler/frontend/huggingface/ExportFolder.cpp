#include "compiler/frontend/huggingface/ExportFolder.h"

#include "runtime/support/Text.h"

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Regex.h"

#include <nlohmann/json.hpp>

#include <set>

namespace hlx::huggingface {
namespace {

namespace fs = std::filesystem;

constexpr const char *kTemplatesFolder = "additional_chat_templates";
/// What tokenizers, chat templates, processors and generation are loaded from.
constexpr const char *kCompanionFiles =
    R"(^((tokenizer|tokenizer_config|special_tokens_map|added_tokens|vocab|tekken|normalizer|chat_template)\.json)"
    R"(|(generation|processor|preprocessor|video_preprocessor)_config\.json|(vocab|merges|dict)\.txt|bpe\.codes)"
    R"(|tokenizer\.[0-9.]+\.json|[^/]*\.(model|model\.v[0-9a-z]+|tiktoken|spm)|tokenization_[^/]*\.py)"
    R"(|chat_template\.jinja|additional_chat_templates/[^/]*\.jinja)$)";
/// What models and adapters are loaded from.
constexpr const char *kModelFiles =
    R"(^((adapter_)?config\.json|(adapter_)?model(-[0-9]+-of-[0-9]+)?\.safetensors(\.index\.json)?)$)";

/// Paths below the folder.
std::set<std::string> findFiles(const fs::path &folder, const char *pattern) {
  std::set<std::string> found;
  llvm::Regex wanted(pattern);
  std::error_code ignored;
  for (fs::path below : {"", kTemplatesFolder})
    for (const fs::directory_entry &entry : fs::directory_iterator(folder / below, ignored))
      if (std::string name = (below / entry.path().filename()).string();
          wanted.match(name) && !entry.is_directory(ignored))
        found.insert(name);
  return found;
}

/// In the order of their names, each filled up to the limit.
std::vector<std::vector<LazyTensor>> formShards(std::vector<LazyTensor> tensors, uint64_t limit, uint64_t &totalBytes) {
  std::vector<std::vector<LazyTensor>> shards;
  uint64_t filled = 0;
  for (LazyTensor &tensor : tensors) {
    uint64_t bytes = elementCount(tensor.shape) * elementBytes(tensor.type);
    if (shards.empty() || filled + bytes > limit) {
      shards.emplace_back();
      filled = 0;
    }
    filled += bytes;
    totalBytes += bytes;
    shards.back().push_back(std::move(tensor));
  }
  return shards;
}

class FolderWriter {
public:
  FolderWriter(const FolderExport &options, const FolderContents &contents) : options(options), contents(contents) {}

  /// The configuration goes first and comes back last, so that a folder that was cut short is not taken for a model.
  Status write() {
    std::error_code ignored;
    if (fs::equivalent(options.source, options.destination, ignored))
      return Status::error("the export would overwrite its own source, ", options.source, "; name another folder");
    HLX_TRY(createFolders(options.destination));
    HLX_TRY(findEarlierFiles());
    HLX_TRY(remove(contents.configName));
    HLX_TRY(writeWeights());
    HLX_TRY(copyCompanions());
    for (const std::string &name : earlier)
      HLX_TRY(remove(name));
    return writeFile(pathOf(contents.configName), contents.config);
  }

private:
  std::string pathOf(const std::string &name) const { return (fs::path(options.destination) / name).string(); }

  /// The path of a file that is about to be written, and so is no longer an earlier export's.
  std::string claim(const std::string &name) {
    earlier.erase(name);
    return pathOf(name);
  }

  Status findEarlierFiles() {
    earlier = findFiles(options.destination, kModelFiles);
    // Beside no model, a tokenizer's files are not an export's.
    if (!earlier.empty())
      earlier.merge(findFiles(options.destination, kCompanionFiles));
    // What could not be replaced, such as an input of this run, must not be removed either.
    for (const std::string &name : earlier)
      HLX_TRY(AtomicFile::create(pathOf(name)).status());
    return {};
  }

  Status remove(const std::string &name) const {
    std::error_code problem;
    fs::remove(pathOf(name), problem);
    return problem ? Status::error("cannot remove ", inQuotes(pathOf(name)), ": ", problem.message()) : Status();
  }

  Status writeWeights() {
    std::map<std::string, std::string> metadata = contents.metadata;
    metadata["format"] = "pt";
    uint64_t totalBytes = 0;
    auto shards = formShards(withFloatsAs(options.type, contents.weights), options.shardBytes, totalBytes);
    if (shards.size() == 1)
      return writeSafetensors(claim(contents.weightsStem + ".safetensors"), std::move(shards.front()), metadata);

    nlohmann::json places;
    for (size_t index = 0; index < shards.size(); ++index) {
      std::string name = contents.weightsStem + formatted("-%05zu-of-%05zu.safetensors", index + 1, shards.size());
      for (const LazyTensor &tensor : shards[index])
        places[tensor.name] = name;
      HLX_TRY(writeSafetensors(claim(name), std::move(shards[index]), metadata));
    }
    nlohmann::json index{{"metadata", {{"total_size", totalBytes}}}, {"weight_map", places}};
    return writeFile(claim(contents.weightsStem + ".safetensors.index.json"), index.dump(2) + '\n');
  }

  Status copyCompanions() {
    std::map<std::string, fs::path> sources;
    // The files beside another tokenizer belong to it, as they do when a plan takes it.
    std::error_code ignored;
    fs::path folder = options.tokenizerFile.empty() ? fs::path(options.source)
                                                    : fs::absolute(options.tokenizerFile, ignored).parent_path();
    if (!folder.empty())
      for (const std::string &name : findFiles(folder, kCompanionFiles))
        sources[name] = folder / name;
    if (!options.tokenizerFile.empty())
      sources["tokenizer.json"] = options.tokenizerFile;
    for (const auto &[name, source] : sources) {
      HLX_ASSIGN(SharedBytes bytes, mapFile(source.string()));
      HLX_TRY(createFolders(fs::path(pathOf(name)).parent_path().string()));
      HLX_TRY(writeFile(claim(name), bytes.text()));
    }
    return {};
  }

  const FolderExport &options;
  const FolderContents &contents;
  /// The files that loaders would find, and that this export has not replaced so far.
  std::set<std::string> earlier;
};

void prepareForExport(nlohmann::json &config, ElementType type) {
  // `transformers` converts to the type that is named here, which could round small updates away.
  for (const char *key : {"dtype", "torch_dtype"})
    if (config.contains(key))
      config[key] = type == ElementType::F32 ? "float32" : type == ElementType::BF16 ? "bfloat16" : "float16";
  // This is where the model lay on the machine that saved it.
  config.erase("_name_or_path");
  config.erase("quantization_config");
  for (const char *key : {"text_config", "vision_config"})
    if (config.contains(key) && config[key].is_object())
      prepareForExport(config[key], type);
}

} // namespace

Status writeFolder(const FolderExport &options, const FolderContents &contents) {
  return FolderWriter(options, contents).write();
}

Status exportFolder(const FolderExport &options, LazyWeights weights) {
  HLX_ASSIGN(Folder source, Folder::open(options.source, options.labels));
  for (const auto &[name, tensor] : source.otherTensors)
    weights.emplace(name, lazily(name, tensor));
  return exportFolder(options, source.json, std::move(weights));
}

Status exportFolder(const FolderExport &options, const JsonObject &json, LazyWeights weights) {
  nlohmann::json config = json.contents();
  prepareForExport(config, options.type);
  return writeFolder(options, {.weightsStem = "model",
                               .weights = std::move(weights),
                               .configName = "config.json",
                               .config = config.dump(2) + '\n'});
}

} // namespace hlx::huggingface
