#include "compiler/frontend/huggingface/ExportFolder.h"

#include "compiler/frontend/huggingface/Folder.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/support/Text.h"
#include "runtime/tensor/Safetensors.h"

#include "llvm/ADT/StringExtras.h"

namespace hlx {
namespace {

using huggingface::Folder;
using llvm::StringRef;

constexpr const char *kCompanionFiles[] = {"generation_config.json",
                                           "tokenizer.json",
                                           "tokenizer_config.json",
                                           "tokenizer.model",
                                           "special_tokens_map.json",
                                           "added_tokens.json",
                                           "chat_template.jinja",
                                           "vocab.json",
                                           "merges.txt"};

/// The weights go first and the configuration last, so that a folder that was cut short is not taken for a model.
Status writeWeights(const Folder &source, const std::filesystem::path &destination, const char *fileName,
                    const NamedTensors &tensors) {
  std::error_code ignored;
  if (std::filesystem::equivalent(source.path, destination, ignored))
    return Status::error("the export would overwrite its own source, ", source.path.string(), "; name another folder");
  std::vector<LazyTensor> converted;
  for (const auto &[name, tensor] : tensors)
    converted.push_back({name, ElementType::F32, tensor.shape, [&] { return tensor.convertedTo(ElementType::F32); }});
  HLX_TRY(createFolders(destination.string()));
  return writeSafetensors((destination / fileName).string(), std::move(converted), {{"format", "pt"}});
}

/// The path of a weight's module in the causal language model.
std::string modulePath(const Folder &folder, const std::string &stem) {
  return folder.hasPrefix || stem == folder.architecture.config.names.head ? stem : folder.architecture.prefix + stem;
}

/// The rank of an adapter, after checking that it fits its weight.
Result<int64_t> adapterRank(const Folder &folder, const std::string &stem, const HostTensor &down,
                            const HostTensor &up) {
  auto weight = folder.tensors.find(stem + ".weight");
  if (weight == folder.tensors.end())
    return Status::error(folder.path.string(), " has no module ", inQuotes(stem), " for the adapter of that name");
  const transformer::WeightNames &names = folder.architecture.config.names;
  Shape outIn = weight->second.shape;
  if (names.inputMajor && stem != names.head)
    std::ranges::reverse(outIn);
  if (outIn.size() != 2 || down.shape.size() != 2 || down.shape[1] != outIn[1] ||
      up.shape != Shape{outIn[0], down.shape[0]})
    return Status::error("the adapter of ", inQuotes(stem), " has shapes ", describeShape(down.shape), " and ",
                         describeShape(up.shape), ", which do not fit ", describeShape(weight->second.shape));
  return down.shape[0];
}

std::string adapterConfig(const Folder &folder, int64_t rank, double scale, const std::vector<std::string> &modules) {
  std::error_code ignored;
  return joined("{\n  \"peft_type\": \"LORA\",\n  \"task_type\": \"CAUSAL_LM\",\n  \"base_model_name_or_path\": ",
                jsonString(std::filesystem::absolute(folder.path, ignored).lexically_normal().string()),
                ",\n  \"r\": ", rank, ",\n  \"lora_alpha\": ", jsonNumber(scale * double(rank)),
                ",\n  \"lora_dropout\": 0.0,\n  \"bias\": \"none\",\n  \"fan_in_fan_out\": ",
                folder.architecture.config.names.inputMajor ? "true" : "false", ",\n  \"target_modules\": [\n    ",
                llvm::join(llvm::map_range(modules, jsonString), ",\n    "), "\n  ]\n}\n");
}

} // namespace

Status exportHuggingFace(const std::string &folder, const NamedTensors &trained, const std::string &destination) {
  HLX_ASSIGN(Folder source, Folder::open(folder));
  NamedTensors tensors = trained;
  tensors.merge(source.tensors);

  std::filesystem::path out = destination;
  HLX_TRY(writeWeights(source, out, "model.safetensors", tensors));
  for (const char *name : kCompanionFiles)
    if (source.has(name)) {
      HLX_ASSIGN(SharedBytes bytes, mapFile(source.file(name)));
      HLX_TRY(writeFile((out / name).string(), bytes.text()));
    }
  // `transformers` converts to the type that the configuration names, which would round small updates away.
  return writeFile((out / "config.json").string(), source.json.printWith({"dtype", "torch_dtype"}, "float32"));
}

Status exportPeft(const std::string &folder, const NamedTensors &trained, double scale,
                  const std::string &destination) {
  HLX_ASSIGN(Folder source, Folder::open(folder));
  NamedTensors adapters;
  std::vector<std::string> modules;
  int64_t commonRank = 0;
  for (const auto &[name, tensor] : trained) {
    StringRef stem = name;
    if (!stem.consume_back(step::kLoraDownSuffix))
      continue;
    auto up = trained.find(stem.str() + step::kLoraUpSuffix);
    if (up == trained.end() || !stem.consume_back(".weight"))
      return Status::error(inQuotes(name), " is not half of a pair that adapts a module's weight");
    HLX_ASSIGN(int64_t rank, adapterRank(source, stem.str(), tensor, up->second));
    if (commonRank != 0 && rank != commonRank)
      return Status::error("the adapters have ranks ", commonRank, " and ", rank, ", but must share one");
    commonRank = rank;
    modules.push_back(modulePath(source, stem.str()));
    adapters["base_model.model." + modules.back() + ".lora_A.weight"] = tensor;
    adapters["base_model.model." + modules.back() + ".lora_B.weight"] = up->second;
  }
  auto isUp = [](const auto &entry) { return entry.first.ends_with(step::kLoraUpSuffix); };
  if (modules.empty() || llvm::count_if(trained, isUp) != std::ssize(modules))
    return Status::error("the weights must hold LoRA adapters in pairs");

  std::filesystem::path out = destination;
  HLX_TRY(writeWeights(source, out, "adapter_model.safetensors", adapters));
  return writeFile((out / "adapter_config.json").string(), adapterConfig(source, commonRank, scale, modules));
}

} // namespace hlx
