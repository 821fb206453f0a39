#include "compiler/models/families/ClassifierKeys.h"
#include "compiler/models/families/Families.h"
#include "runtime/support/Text.h"

#include <algorithm>

namespace hlx::transformer {
namespace {

struct Family {
  std::string_view modelType;
  /// The class of `transformers` that the family is pretrained in, and how the names of its other classes start.
  std::string_view pretrainingClass, classStem;
  Architecture (*read)(const Settings &);

  std::string classifierClass() const { return joined(classStem, "ForSequenceClassification"); }
};

constexpr Family kFamilies[] = {
    {"bert", "BertForMaskedLM", "Bert", readBert},
    {"distilbert", "DistilBertForMaskedLM", "DistilBert", readDistilBert},
    {"gemma2", "Gemma2ForCausalLM", "Gemma2", readGemma2},
    {"gemma3", "Gemma3ForConditionalGeneration", "Gemma3", readGemma3Multimodal},
    {"gemma3_text", "Gemma3ForCausalLM", "Gemma3Text", readGemma3},
    {"gpt2", "GPT2LMHeadModel", "GPT2", readGpt2},
    {"granite", "GraniteForCausalLM", "Granite", readGranite},
    {"llama", "LlamaForCausalLM", "Llama", readLlama},
    {"mistral", "MistralForCausalLM", "Mistral", readMistral},
    {"mixtral", "MixtralForCausalLM", "Mixtral", readMixtral},
    {"olmo2", "Olmo2ForCausalLM", "Olmo2", readOlmo2},
    {"phi3", "Phi3ForCausalLM", "Phi3", readPhi3},
    {"qwen2", "Qwen2ForCausalLM", "Qwen2", readQwen2},
    {"qwen3", "Qwen3ForCausalLM", "Qwen3", readQwen3},
    {"qwen3_5", "Qwen3_5ForConditionalGeneration", "Qwen3_5", readQwen35Multimodal},
    {"qwen3_5_moe", "Qwen3_5MoeForConditionalGeneration", "Qwen3_5Moe", readQwen35Multimodal},
    {"qwen3_5_moe_text", "Qwen3_5MoeForCausalLM", "Qwen3_5MoeText", readQwen35Moe},
    {"qwen3_5_text", "Qwen3_5ForCausalLM", "Qwen3_5Text", readQwen35},
    {"qwen3_moe", "Qwen3MoeForCausalLM", "Qwen3Moe", readQwen3Moe},
    {"qwen3_next", "Qwen3NextForCausalLM", "Qwen3Next", readQwen3Next},
    {"roberta", "RobertaForMaskedLM", "Roberta", readRoberta},
    {"smollm3", "SmolLM3ForCausalLM", "SmolLM3", readSmolLm3},
    {"xlm-roberta", "XLMRobertaForMaskedLM", "XLMRoberta", readRoberta},
};

const Family *findFamily(const Settings &settings) {
  const Family *family = std::ranges::find(kFamilies, settings.text("model_type").value_or(""), &Family::modelType);
  return family == std::end(kFamilies) ? nullptr : family;
}

std::string listFamilies() {
  std::string list;
  for (const Family &family : kFamilies)
    list += joined(list.empty() ? "" : &family == std::end(kFamilies) - 1 ? " and " : ", ", family.modelType);
  return list;
}

void refuseOtherClasses(const Settings &settings, const Family &family) {
  for (const std::string &name : settings.texts("architectures"))
    if (name != family.pretrainingClass && name != family.classifierClass() &&
        name != joined(family.classStem, "Model") && name != joined(family.classStem, "ForPreTraining"))
      settings.refuse("architectures", joined("names ", inQuotes(name), ", but only ", family.pretrainingClass, " and ",
                                              family.classifierClass(), " are supported"));
  std::unique_ptr<Settings> customCode = settings.section("auto_map");
  if (!customCode)
    return;
  // Phi-3's folders still name the code that they shipped before `transformers` took it in, as the same classes.
  std::string causalClass = customCode->text("AutoModelForCausalLM").value_or("");
  if (family.modelType != "phi3" || !causalClass.ends_with("modeling_phi3.Phi3ForCausalLM"))
    settings.refuse("auto_map", "names custom model code, which is not supported");
}

/// Whether the weights are plain FP8 values with scales.
bool isFloat8(const Settings &quantization) {
  std::string method = quantization.text("quant_method").value_or("");
  if (method != "compressed-tensors")
    return method == "fp8" || method == "fbgemm_fp8";
  std::string format = quantization.text("format").value_or("");
  return (format == "float-quantized" || format == "naive-quantized") && !quantization.section("transform_config");
}

void refuseOtherArithmetic(const Settings &settings) {
  if (std::unique_ptr<Settings> quantization = settings.section("quantization_config");
      quantization && !isFloat8(*quantization))
    settings.refuse("quantization_config", "is supported only for FP8; use the model's bf16 weights, or its GGUF file");
  // The weights' shapes would not show that a default is wrong for these.
  for (const char *key : {"rms_norm_eps", "layer_norm_epsilon", "layer_norm_eps", "n_heads", "num_attention_heads",
                          "n_head", "hidden_act", "activation_function", "query_pre_attn_scalar", "num_experts_per_tok",
                          "attention_multiplier", "embedding_multiplier", "residual_multiplier", "logits_scaling"})
    if (settings.isNull(key))
      settings.refuse(key, "has no value");
  for (const char *key : {"per_layer_config", "pruned_heads"})
    if (settings.section(key))
      settings.refuse(key, "is not supported");
  for (const char *key : {"add_cross_attention", "rope_interleaved", "use_bidirectional_attention"})
    if (settings.isOn(key))
      settings.refuse(key, "is not supported");
  if (!settings.flag("is_causal").value_or(true))
    settings.refuse("is_causal", "must be true");
}

} // namespace

void applyPrefixes(WeightNames &names, const NamePrefixes &prefixes) {
  for (std::string *name : {&names.tokens, &names.positions, &names.tokenTypes, &names.embeddingNorm, &names.layers,
                            &names.finalNorm, &names.pooler})
    if (!name->empty())
      name->insert(0, prefixes.body);
  names.head.insert(0, prefixes.head);
}

Result<Architecture> readArchitecture(const Settings &settings) {
  std::optional<std::string> type = settings.text("model_type");
  const Family *family = findFamily(settings);
  if (!family) {
    settings.refuse("model_type", joined("is ", type ? inQuotes(*type) : "missing", "; ", listFamilies(),
                                         " are read directly, and other models through an ONNX export"));
    return settings.status();
  }
  refuseOtherClasses(settings, *family);
  refuseOtherArithmetic(settings);
  if (std::unique_ptr<Settings> languageModel = settings.section("text_config"))
    refuseOtherArithmetic(*languageModel);

  Architecture model = family->read(settings);
  if (!model.config.classifier && std::ranges::count(settings.texts("architectures"), family->classifierClass()) > 0)
    replaceHeadByClassifier(settings, model);
  if (model.config.classifier)
    readClasses(settings, model);
  model.initializer.stddev = settings.real("initializer_range", 0, kHuge).value_or(model.initializer.stddev);
  HLX_TRY(settings.status());
  return model;
}

std::optional<std::string> classifierClassOf(const Settings &settings) {
  const Family *family = findFamily(settings);
  return family ? std::optional(family->classifierClass()) : std::nullopt;
}

} // namespace hlx::transformer
