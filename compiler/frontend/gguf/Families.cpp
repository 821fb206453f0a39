#include "compiler/frontend/gguf/Families.h"

#include "runtime/support/Text.h"

#include <algorithm>

namespace hlx::gguf {
namespace {

constexpr Family kFamilies[] = {
    {.name = "gemma2",
     .modelType = "gemma2",
     .hasScoreCap = true,
     .hasLogitCap = true,
     .hasWindow = true,
     .fullPeriod = 2,
     .depthOf27B = 46},
    {.name = "gemma3",
     .modelType = "gemma3_text",
     .hasLogitCap = true,
     .hasWindow = true,
     .fullPeriod = 6,
     .depthOf27B = 62},
    {.name = "gpt2", .modelType = "gpt2"},
    {.name = "granite",
     .modelType = "granite",
     .pairsNeighbours = true,
     .hasOptionalBiases = true,
     .hasRotaryDivisors = true,
     .hasMultipliers = true},
    {.name = "llama",
     .modelType = "llama",
     .pairsNeighbours = true,
     .hasOptionalBiases = true,
     .hasRotaryDivisors = true},
    {.name = "olmo2", .modelType = "olmo2"},
    {.name = "phi3", .modelType = "phi3", .hasRotaryDivisors = true, .hasWindow = true},
    {.name = "qwen2", .modelType = "qwen2"},
    {.name = "qwen3", .modelType = "qwen3"},
    {.name = "qwen35", .modelType = "qwen3_5_text", .hasDeltaNets = true},
    {.name = "qwen35moe", .modelType = "qwen3_5_moe_text", .hasDeltaNets = true, .hasNarrowExperts = true},
    {.name = "qwen3moe", .modelType = "qwen3_moe", .hasNarrowExperts = true},
    {.name = "smollm3", .modelType = "smollm3", .pairsNeighbours = true},
};

/// Model types that llama.cpp files under another's architecture.
constexpr std::pair<std::string_view, std::string_view> kRelatives[] = {{"mistral", "llama"},
                                                                        {"mixtral", "llama"},
                                                                        {"gemma3", "gemma3"},
                                                                        {"qwen3_5", "qwen35"},
                                                                        {"qwen3_5_moe", "qwen35moe"}};

std::string listNames() {
  std::string list;
  for (const Family &family : kFamilies)
    list += joined(list.empty() ? "" : ", ", family.name);
  return list;
}

} // namespace

Result<const Family *> familyNamed(std::string_view name) {
  const Family *found = std::ranges::find(kFamilies, name, &Family::name);
  if (found == std::end(kFamilies))
    return Status::error("its architecture is ", inQuotes(name), ", and HLX reads these from GGUF: ", listNames());
  return found;
}

Result<const Family *> familyOfModelType(std::string_view modelType) {
  for (auto [relative, name] : kRelatives)
    if (relative == modelType)
      return familyNamed(name);
  const Family *found = std::ranges::find(kFamilies, modelType, &Family::modelType);
  if (found == std::end(kFamilies))
    return Status::error("the model is ", inQuotes(modelType),
                         ", and HLX writes these architectures as GGUF: ", listNames());
  return found;
}

} // namespace hlx::gguf
