#include "runtime/data/TokenLayout.h"

#include "runtime/plan/PackingProtocol.h"
#include "runtime/plan/PreferenceProtocol.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/support/Text.h"

#include <algorithm>

namespace hlx::data {
namespace {

std::optional<TokenLayout::Role> roleByName(const std::string &name) {
  static const std::map<std::string, TokenLayout::Role> roles = {{"input_ids", TokenLayout::Ids},
                                                                 {step::kLabels, TokenLayout::Labels},
                                                                 {"targets", TokenLayout::Labels},
                                                                 {"attention_mask", TokenLayout::AttentionMask},
                                                                 {"position_ids", TokenLayout::Positions},
                                                                 {"token_type_ids", TokenLayout::TokenTypes},
                                                                 {step::kRecordStarts, TokenLayout::RecordStarts}};
  auto found = roles.find(name);
  return found == roles.end() ? std::nullopt : std::optional(found->second);
}

/// `input_ids`, or else the first input of another name, such as nanoGPT's `idx`.
const BatchInput *findIds(std::span<const BatchInput> inputs) {
  auto found = std::ranges::find(inputs, "input_ids", &BatchInput::name);
  if (found == inputs.end())
    found = std::ranges::find_if(inputs, [](const BatchInput &input) { return !roleByName(input.name); });
  return found == inputs.end() ? nullptr : &*found;
}

template <typename... Parts>
Status needsTensors(const Parts &...cause) {
  return Status::error("text cannot feed this model: ", cause...,
                       "; give --data a .safetensors file with a tensor for each input");
}

} // namespace

Result<TokenLayout> TokenLayout::of(std::span<const BatchInput> inputs) {
  const BatchInput *ids = findIds(inputs);
  if (!ids || isFloatType(ids->type) || ids->shape.size() != 2)
    return needsTensors("it has no integer input 'input_ids' of shape [batch, sequence]");
  if (ids->shape[1] < 2)
    return needsTensors("its sequence is shorter than 2");

  TokenLayout layout{.sequence = ids->shape[1], .idLimit = INT32_MAX};
  for (const BatchInput &input : inputs) {
    const bool isRejected = input.name.starts_with(step::kRejectedPrefix);
    const std::string name = input.name.substr(isRejected ? std::string_view(step::kRejectedPrefix).size() : 0);
    std::optional<Role> role = name == ids->name ? Ids : roleByName(name);
    if (!role)
      return needsTensors("it has the input ", inQuotes(input.name));
    const int64_t count = elementCount(input.shape);
    const bool isShared = count == layout.sequence && (role == Positions || role == TokenTypes);
    if (!isShared && (count != elementCount(ids->shape) || (role == Labels && isFloatType(input.type))))
      return needsTensors(inQuotes(input.name), " is ", typeName(input.type), " ", describeShape(input.shape),
                          ", not one integer for each token of ", describeShape(ids->shape));
    if (input.indexLimit > 0 && (role == Ids || role == Labels))
      layout.idLimit = std::min(layout.idLimit, input.indexLimit);
    if (input.indexLimit > 0 && role == Positions && layout.sequence > input.indexLimit)
      return Status::error("the sequence of ", layout.sequence, " is longer than the model's ", input.indexLimit,
                           " positions; compile with a shorter one");
    layout.inputs.push_back({*role, input.type, isShared, isRejected});
  }
  return layout;
}

} // namespace hlx::data
