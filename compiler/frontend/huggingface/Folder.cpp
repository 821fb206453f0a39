#include "compiler/frontend/huggingface/Folder.h"

#include "compiler/frontend/huggingface/Float8Scales.h"
#include "runtime/support/Text.h"
#include "runtime/tensor/Safetensors.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <ranges>

namespace hlx::huggingface {
namespace {

constexpr const char *kWeights = "model.safetensors", *kIndex = "model.safetensors.index.json";

Result<NamedTensors> readShards(const Folder &folder) {
  HLX_ASSIGN(JsonObject index, JsonObject::read(folder.file(kIndex)));
  std::optional<JsonObject> places = index.object("weight_map");
  if (!places || places->keys().empty()) {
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

/// Whether a file's ending suggests weights. Such a folder was not meant to be trained from scratch.
bool holdsAnyWeights(const Folder &folder) {
  constexpr std::string_view kEndings[] = {".safetensors", ".bin", ".gguf", ".pt", ".pth", ".h5", ".msgpack", ".onnx"};
  std::error_code ignored;
  return std::ranges::any_of(std::filesystem::directory_iterator(folder.path, ignored), [&](const auto &entry) {
    return std::ranges::count(kEndings, entry.path().extension().string()) > 0;
  });
}

Result<NamedTensors> readTensors(const Folder &folder) {
  if (folder.has(kWeights)) {
    HLX_ASSIGN(SafetensorsFile file, readSafetensors(folder.file(kWeights)));
    if (file.tensors.empty())
      return Status::error(folder.file(kWeights), ": holds no tensors");
    return std::move(file.tensors);
  }
  if (folder.has(kIndex))
    return readShards(folder);
  bool isPickled = folder.has("pytorch_model.bin") || folder.has("pytorch_model.bin.index.json");
  if (!isPickled && !holdsAnyWeights(folder))
    return NamedTensors();
  return Status::error(folder.path.string(), ": has neither ", kWeights, " nor ", kIndex,
                       isPickled ? "; load it in `transformers` and call save_pretrained to convert its .bin files"
                                 : "");
}

bool isDerived(std::string_view name) {
  return name.ends_with(".attn.bias") || name.ends_with(".attn.masked_bias") || name.ends_with("rotary_emb.inv_freq") ||
         name.ends_with("embeddings.position_ids");
}

/// Leaves in `tensors` only the language model's weights.
void setAsideOtherTensors(Folder &folder) {
  for (auto next = folder.tensors.begin(); next != folder.tensors.end();) {
    auto current = next++;
    auto holdsIt = [&](const std::string &module) { return current->first.starts_with(module + '.'); };
    if (isDerived(current->first) || std::ranges::any_of(folder.architecture.unusedModules, holdsIt)) {
      folder.unusedTensors.push_back(current->first);
      folder.tensors.erase(current);
    } else if (std::ranges::any_of(folder.architecture.otherModules, holdsIt)) {
      folder.otherTensors.insert(folder.tensors.extract(current));
    }
  }
}

/// Makes the architecture's names those of the tensors.
void adoptNames(Folder &folder) {
  transformer::WeightNames &names = folder.architecture.config.names;
  auto anyName = [&](auto matches) { return std::ranges::any_of(std::views::keys(folder.tensors), matches); };
  const std::vector<transformer::NamePrefixes> &known = folder.architecture.prefixes;
  auto found = std::ranges::find_if(known, [&](const transformer::NamePrefixes &prefixes) {
    return anyName([&](const std::string &name) { return name.starts_with(prefixes.body + names.layers + '.'); });
  });
  folder.prefixes = found == known.end() ? known.front() : *found;
  applyPrefixes(names, folder.prefixes);
  if (anyName([](const std::string &name) { return name.ends_with("LayerNorm.gamma"); })) {
    names.normGain = ".gamma";
    names.normBias = ".beta";
  }
  // `transformers` 5 keeps a layer's experts in two tensors, and can save them so.
  if (anyName([](const std::string &name) { return name.ends_with(".mlp.experts.gate_up_proj"); })) {
    names.router = "mlp.gate";
    names.experts = {.gateUp = "mlp.experts.gate_up_proj", .down = "mlp.experts.down_proj"};
  }
}

/// The configuration that `transformers` would save for a classifier on the folder's model.
Result<JsonObject> asClassifier(const Folder &folder, const std::vector<std::string> &labels) {
  nlohmann::json config = folder.json.contents();
  for (const char *key : {"id2label", "label2id", "num_labels", "problem_type"})
    config.erase(key);
  config["architectures"] = std::vector{classifierClassOf(folder.json).value_or("")};
  for (size_t index = 0; index < labels.size(); ++index) {
    if (printable(labels[index]) != labels[index])
      return Status::error("the label ", inQuotes(labels[index]), " is not printable UTF-8");
    config["id2label"][std::to_string(index)] = labels[index];
    config["label2id"][labels[index]] = index;
  }
  // A decoder that was never padded pads with its end token.
  std::vector<int64_t> ends = folder.json.integers("eos_token_id", -1, transformer::kMaxExtent);
  if (!folder.json.has("pad_token_id") && !ends.empty() && ends.front() >= 0)
    config["pad_token_id"] = ends.front();
  HLX_TRY(folder.json.status());
  return JsonObject::of(config, folder.file("config.json"));
}

void dropHeadOfOtherSize(Folder &folder) {
  const transformer::Config &config = folder.architecture.config;
  for (const char *ending : {".weight", ".bias"})
    if (auto found = folder.tensors.find(config.names.head + ending);
        found != folder.tensors.end() && !found->second.shape.empty() &&
        found->second.shape[0] != config.classifier->classes) {
      folder.unusedTensors.push_back(found->first);
      folder.tensors.erase(found);
    }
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

Result<Folder> Folder::open(const std::string &path, const std::vector<std::string> &labels) {
  Folder folder{.path = path};
  if (!folder.has("config.json"))
    return Status::error(path, folder.has("adapter_config.json")
                                   ? ": holds PEFT adapters, not a model; give it to --weights"
                                   : ": has no config.json, so it is not a Hugging Face model folder");
  HLX_ASSIGN(folder.json, JsonObject::read(folder.file("config.json")));
  if (!labels.empty()) {
    HLX_ASSIGN(folder.json, asClassifier(folder, labels));
  }
  HLX_ASSIGN(folder.architecture, transformer::readArchitecture(folder.json));
  HLX_ASSIGN(folder.tensors, readTensors(folder));

  if (folder.tensors.empty())
    folder.architecture.config.initializer = folder.architecture.initializer;
  setAsideOtherTensors(folder);
  HLX_TRY(adoptFloat8Scales(folder));
  adoptNames(folder);
  if (!labels.empty())
    dropHeadOfOtherSize(folder);
  resolveTie(folder.architecture.config, folder.tensors);
  return folder;
}

} // namespace hlx::huggingface
