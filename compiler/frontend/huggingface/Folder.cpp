#include "compiler/frontend/huggingface/Folder.h"

#include "runtime/support/Text.h"
#include "runtime/tensor/Safetensors.h"

#include <algorithm>

namespace hlx::huggingface {
namespace {

constexpr const char *kWeights = "model.safetensors", *kIndex = "model.safetensors.index.json";

Result<NamedTensors> readShards(const Folder &folder) {
  HLX_ASSIGN(JsonObject index, JsonObject::read(folder.file(kIndex)));
  std::optional<JsonObject> places = index.object("weight_map");
  if (!places) {
    index.refuse("weight_map", "is missing");
    return index.status();
  }
  std::map<std::string, SafetensorsFile> shards;
  NamedTensors tensors;
  for (const std::string &name : places->keys()) {
    std::string shard = places->text(name).value_or("");
    if (shard.empty() || shard.find_first_of(std::string_view("/\\\0", 3)) != std::string::npos)
      places->refuse(name, "must name a file in the model's folder, got " + inQuotes(shard));
    HLX_TRY(index.status());
    if (!shards.contains(shard)) {
      HLX_ASSIGN(shards[shard], readSafetensors(folder.file(shard)));
    }
    if (!tensors.insert(shards[shard].tensors.extract(name)).inserted)
      return Status::error(folder.file(printable(shard)), ": lacks ", inQuotes(name), ", which the index places there");
  }
  return tensors;
}

Result<NamedTensors> readTensors(const Folder &folder) {
  if (folder.has(kWeights)) {
    HLX_ASSIGN(SafetensorsFile file, readSafetensors(folder.file(kWeights)));
    return std::move(file.tensors);
  }
  if (folder.has(kIndex))
    return readShards(folder);
  bool isPickled = folder.has("pytorch_model.bin") || folder.has("pytorch_model.bin.index.json");
  return Status::error(folder.path.string(), ": has neither ", kWeights, " nor ", kIndex,
                       isPickled ? "; load it in `transformers` and call save_pretrained to convert its .bin files"
                                 : "");
}

bool isDerived(std::string_view name) {
  return name.ends_with(".attn.bias") || name.ends_with(".attn.masked_bias") || name.ends_with("rotary_emb.inv_freq");
}

/// Keeps one tensor for a tied pair. As in `transformers`, a stored head that differs from the table is not tied.
void resolveTie(transformer::Config &config, NamedTensors &tensors) {
  auto head = tensors.find(config.names.head + ".weight");
  if (!config.tiedEmbeddings || head == tensors.end())
    return;
  const HostTensor &table = tensors.try_emplace(config.names.tokens + ".weight", head->second).first->second;
  config.tiedEmbeddings = table.type == head->second.type && table.data.text() == head->second.data.text();
  if (config.tiedEmbeddings)
    tensors.erase(head);
}

} // namespace

bool Folder::has(std::string_view name) const {
  // A dangling link counts, so that opening it reports the cause.
  std::error_code ignored;
  return std::filesystem::exists(std::filesystem::symlink_status(path / name, ignored));
}

Result<Folder> Folder::open(const std::string &path) {
  Folder folder{.path = path};
  if (!folder.has("config.json"))
    return Status::error(path, folder.has("adapter_config.json")
                                   ? ": holds a PEFT adapter, not a model; merge it into its base model first"
                                   : ": has no config.json, so it is not a Hugging Face model folder");
  HLX_ASSIGN(folder.json, JsonObject::read(folder.file("config.json")));
  HLX_ASSIGN(folder.architecture, readArchitecture(folder.json));
  HLX_ASSIGN(folder.tensors, readTensors(folder));

  for (const auto &[name, tensor] : folder.tensors)
    if (isDerived(name))
      folder.derivedTensors.push_back(name);
  for (const std::string &name : folder.derivedTensors)
    folder.tensors.erase(name);

  transformer::WeightNames &names = folder.architecture.config.names;
  folder.hasPrefix = !folder.tensors.contains(names.finalNorm + ".weight");
  if (folder.hasPrefix)
    for (std::string *name : {&names.tokens, &names.positions, &names.finalNorm, &names.layers})
      name->insert(0, folder.architecture.prefix);
  resolveTie(folder.architecture.config, folder.tensors);
  return folder;
}

} // namespace hlx::huggingface
