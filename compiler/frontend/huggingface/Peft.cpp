#include "compiler/frontend/huggingface/Peft.h"

#include "compiler/frontend/huggingface/HubCache.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/support/Text.h"
#include "runtime/tensor/WeightChecksums.h"

#include <nlohmann/json.hpp>

#include <cmath>
#include <set>

namespace hlx::huggingface {
namespace {

namespace fs = std::filesystem;

constexpr const char *kAdapterConfig = "adapter_config.json", *kAdapterWeights = "adapter_model.safetensors";
constexpr const char *kModelPrefix = "base_model.model.";
/// How the names of an adapter's two matrices end, in PEFT and in HLX.
const std::pair<std::string, std::string> kEndings[] = {{".lora_A.weight", joined(".weight", step::kLoraDownSuffix)},
                                                        {".lora_B.weight", joined(".weight", step::kLoraUpSuffix)}};

/// Exchanges the prefix of a name. PEFT has those of the modules in `transformers`, and a folder may have others.
std::string withPrefixes(StringRef name, const transformer::NamePrefixes &from, const transformer::NamePrefixes &to,
                         const Folder &folder) {
  StringRef head = StringRef(folder.architecture.config.names.head).drop_front(folder.prefixes.head.size());
  if (name.starts_with((from.head + head + ".").str()))
    return to.head + name.drop_front(from.head.size()).str();
  return name.consume_front(from.body) ? to.body + name.str() : name.str();
}

std::string nameInPeft(StringRef name, const Folder &folder) {
  return withPrefixes(name, folder.prefixes, folder.architecture.prefixes.front(), folder);
}

void refuseVariants(const JsonObject &config) {
  if (config.text("peft_type") != "LORA")
    config.refuse("peft_type", "must be LORA");
  for (const char *key : {"use_dora", "use_qalora", "lora_bias"})
    if (config.isOn(key))
      config.refuse(key, "is not supported");
  for (const char *key : {"rank_pattern", "alpha_pattern", "loftq_config", "arrow_config", "use_bdlora", "kasa_config"})
    if (config.section(key))
      config.refuse(key, "is not supported");
  for (const char *key : {"layer_replication", "alora_invocation_tokens", "trainable_token_indices"})
    if (config.has(key))
      config.refuse(key, "is not supported");
  if (!config.texts("target_parameters").empty())
    config.refuse("target_parameters", "is not supported");
  // The other ways to start take the adapters' first values out of the base model's weights.
  if (config.has("init_lora_weights") && config.contents().at("init_lora_weights").is_string())
    if (std::string start = *config.text("init_lora_weights");
        !llvm::is_contained({"gaussian", "eva", "orthogonal"}, start))
      config.refuse("init_lora_weights", "is " + inQuotes(start) +
                                             ", which changes the base model; have PEFT convert "
                                             "the adapters to plain LoRA");
}

/// How others can find the base model: an absolute path would load nowhere else, and tell of the user's home.
std::string publicNameOf(const std::string &base) {
  return repositoryOf(base).value_or(fs::path(base).is_absolute() ? shortNameOf(base) : base);
}

/// `transformers` 5 renamed the module that holds Mixtral's router, and PEFT passes over a target that it does not
/// find. The router's own name is the same in both versions.
std::set<std::string> targetsOf(const std::set<std::string> &modules) {
  std::set<std::string> targets;
  for (const std::string &module : modules)
    targets.insert(module.ends_with(".block_sparse_moe.gate") ? "gate" : module);
  return targets;
}

} // namespace

bool isPeftFolder(const std::string &path) {
  std::error_code ignored;
  return fs::exists(fs::path(path) / kAdapterConfig, ignored);
}

std::optional<std::string> peftFolderOf(const std::string &path) {
  std::string folder = fs::path(path).filename() == kAdapterWeights ? fs::path(path).parent_path().string() : path;
  return isPeftFolder(folder) ? std::optional(folder) : std::nullopt;
}

Result<std::string> findPeftBase(const std::string &folder) {
  HLX_ASSIGN(JsonObject config, JsonObject::read((fs::path(folder) / kAdapterConfig).string()));
  std::string name = config.text("base_model_name_or_path").value_or("");
  HLX_TRY(config.status());
  std::error_code ignored;
  if (fs::path beside = fs::path(folder) / ".." / name;
      !fs::exists(name, ignored) && fs::exists(beside / "config.json", ignored))
    return beside.string();
  Result<std::string> base = resolveRepository(name);
  if (base.ok() && fs::is_directory(*base, ignored))
    return base;
  return Status::error(folder, ": holds PEFT adapters, whose base model ", inQuotes(name), " is not here; name its ",
                       "folder as the model, and this one with --weights",
                       base.ok() ? "" : ", or run: hf download " + name);
}

Result<SafetensorsFile> readPeft(const std::string &folder, const std::string &base,
                                 const std::vector<std::string> &labels) {
  HLX_ASSIGN(JsonObject config, JsonObject::read((fs::path(folder) / kAdapterConfig).string()));
  refuseVariants(config);
  int64_t rank = config.count("r", 8);
  // HLX scales by alpha over the rank, and rsLoRA by alpha over its root.
  auto alpha = float(config.positive("lora_alpha", 8) * (config.isOn("use_rslora") ? std::sqrt(double(rank)) : 1));
  HLX_TRY(config.status());
  HLX_ASSIGN(Folder model, Folder::open(base, labels));
  HLX_ASSIGN(SafetensorsFile saved, readSafetensors((fs::path(folder) / kAdapterWeights).string()));

  SafetensorsFile file{{{step::kLoraAlpha, HostTensor::fromFloats({}, std::span(&alpha, 1))}}, saved.metadata};
  for (const auto &[savedName, tensor] : saved.tensors) {
    StringRef path = savedName;
    if (!path.consume_front(kModelPrefix) || path.contains(".lora_embedding_"))
      return Status::error(folder, ": ", inQuotes(savedName), " is neither a weight nor the adapter of a projection");
    // An adapted module keeps its own tensors one level down.
    auto [module, own] = path.split(".base_layer");
    std::string name = withPrefixes((module + own).str(), model.architecture.prefixes.front(), model.prefixes, model);
    for (const auto &[theirs, ours] : kEndings)
      if (name.ends_with(theirs))
        name.replace(name.size() - theirs.size(), theirs.size(), ours);
    if (name.ends_with(step::kLoraDownSuffix) && (tensor.shape.empty() || tensor.shape.front() != rank))
      return Status::error(folder, ": ", inQuotes(savedName), " is ", describeShape(tensor.shape), ", but `r` is ",
                           rank);
    file.tensors[name] = tensor;
  }
  return file;
}

Status exportPeft(FolderExport options, const TrainedWeights &trained) {
  HLX_ASSIGN(Folder source, Folder::open(options.source, options.labels));
  HLX_ASSIGN(double scale, loraScale(trained.adapters));
  FolderContents contents{.weightsStem = "adapter_model", .configName = kAdapterConfig};
  auto save = [&](const std::string &name, const HostTensor &tensor) {
    contents.weights.try_emplace(kModelPrefix + name, lazily(kModelPrefix + name, tensor));
  };

  int64_t rank = 0;
  std::set<std::string> adapted, whole;
  for (const auto &[name, tensor] : trained.adapters) {
    rank = name.ends_with(step::kLoraDownSuffix) ? tensor.shape.front() : rank;
    for (const auto &[theirs, ours] : kEndings)
      if (name.ends_with(ours)) {
        std::string inPeft = nameInPeft(name, source), module = inPeft.substr(0, inPeft.size() - ours.size());
        adapted.insert(module);
        save(module + theirs, tensor);
      }
  }
  for (const auto &[name, tensor] : trained.weights) {
    std::string module = StringRef(nameInPeft(name, source)).rsplit('.').first.str();
    if (adapted.contains(module))
      return Status::error("--weights holds both ", inQuotes(name), " and adapters of its module, but PEFT's format ",
                           "has room for only one of them; export the merged model");
    whole.insert(module);
    save(nameInPeft(name, source), tensor);
  }
  // PEFT saves a module with all its tensors, whether or not they were trained.
  for (const auto &[name, tensor] : source.tensors)
    if (std::string inPeft = nameInPeft(name, source); whole.contains(StringRef(inPeft).rsplit('.').first.str()))
      save(inPeft, tensor);

  for (const BaseRecord &base : trained.bases)
    for (const auto &[key, value] : base.metadata)
      if (key.starts_with(checksumKey("")) || key.starts_with(encodingKey("")))
        contents.metadata[key] = value;
  const transformer::Config &model = source.architecture.config;
  nlohmann::json config{{"peft_type", "LORA"},
                        {"task_type", model.classifier ? "SEQ_CLS" : "CAUSAL_LM"},
                        {"base_model_name_or_path", printable(publicNameOf(options.source))},
                        {"r", rank},
                        {"lora_alpha", scale * double(rank)},
                        {"lora_dropout", 0.0},
                        {"bias", "none"},
                        {"fan_in_fan_out", model.names.inputMajor},
                        {"target_modules", targetsOf(adapted)}};
  if (!whole.empty())
    config["modules_to_save"] = whole;
  contents.config = config.dump(2) + '\n';
  // PEFT reads no shards.
  options.shardBytes = UINT64_MAX;
  return writeFolder(options, contents);
}

} // namespace hlx::huggingface
