#include "compiler/frontend/huggingface/Float8Scales.h"

#include "runtime/plan/StoredWeights.h"
#include "runtime/support/Text.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace hlx::huggingface {
namespace {

using transformer::kMaxExtent;

/// Despite its name, the first multiplies too.
constexpr const char *kScaleEndings[] = {"_scale_inv", "_scale"};
constexpr std::string_view kActivationScales[] = {".input_scale", ".input_scale_ub", ".activation_scale",
                                                  ".k_scale",     ".v_scale",        ".kv_scale"};

/// The rows and columns that share a scale, if the configuration names blocks or groups.
std::vector<int64_t> readBlockShape(const JsonObject &quantization) {
  std::optional<JsonObject> groups = quantization.object("config_groups");
  if (!groups)
    return quantization.integers("weight_block_size", 1, kMaxExtent);
  std::vector<int64_t> block;
  for (const std::string &name : groups->keys()) {
    std::optional<JsonObject> group = groups->object(name), weights = group ? group->object("weights") : std::nullopt;
    if (!weights)
      continue;
    std::vector<int64_t> own = weights->integers("block_structure", 1, kMaxExtent);
    if (int64_t size = weights->integer("group_size", -1, kMaxExtent).value_or(0); size > 0)
      own = {1, size};
    if (!own.empty() && !block.empty() && own != block)
      quantization.refuse("config_groups", "has blocks of several shapes, which is not supported");
    block = own.empty() ? block : own;
  }
  return block;
}

/// Scales whose axes divide the matrix's. Where the last block is cut short, they are repeated over a finer grid.
std::optional<HostTensor> onEvenGrid(const HostTensor &scales, const Shape &matrix, const std::vector<int64_t> &block) {
  std::vector<float> given = scales.toFloats();
  if (given.size() == 1 || scales.shape == Shape{matrix[0]} || scales.shape == Shape{matrix[0], 1})
    return HostTensor::fromFloats({std::ssize(given), 1}, given);
  auto blocksAlong = [&](size_t axis) { return (matrix[axis] + block[axis] - 1) / block[axis]; };
  if (block.size() != 2 || scales.shape != Shape{blocksAlong(0), blocksAlong(1)})
    return std::nullopt;
  std::array step{std::gcd(matrix[0], block[0]), std::gcd(matrix[1], block[1])};
  std::vector<float> repeated;
  for (int64_t row = 0; row < matrix[0]; row += step[0])
    for (int64_t column = 0; column < matrix[1]; column += step[1])
      repeated.push_back(given[row / block[0] * blocksAlong(1) + column / block[1]]);
  return HostTensor::fromFloats({matrix[0] / step[0], matrix[1] / step[1]}, repeated);
}

Status adoptScalesOf(const std::string &name, const std::vector<int64_t> &block, Folder &folder) {
  const Shape shape = folder.tensors.at(name).shape;
  for (const char *ending : kScaleEndings) {
    auto stored = folder.tensors.extract(name + ending);
    if (!stored)
      continue;
    bool isScaledMatrix = shape.size() == 2 && elementCount(shape) > 0 && isFloatType(stored.mapped().type);
    std::optional<HostTensor> scales = isScaledMatrix ? onEvenGrid(stored.mapped(), shape, block) : std::nullopt;
    if (!scales)
      return Status::error(
          folder.path.string(), ": ", inQuotes(stored.key()), " is ", describeShape(stored.mapped().shape),
          ", which is not a float for the whole, each row or each block of a matrix ", describeShape(shape));
    folder.tensors[joined(name, kScaleSuffix)] = *scales;
    return {};
  }
  return Status::error(folder.path.string(), ": ", inQuotes(name), " is FP8, but has no scales");
}

} // namespace

Status adoptFloat8Scales(Folder &folder) {
  std::vector<std::string> weights, unused;
  for (const auto &[name, tensor] : folder.tensors) {
    if (tensor.type == ElementType::F8_E4M3)
      weights.push_back(name);
    else if (std::ranges::any_of(kActivationScales, [&](std::string_view ending) { return name.ends_with(ending); }))
      unused.push_back(name);
  }
  if (weights.empty())
    return {};
  for (const std::string &name : unused) {
    folder.tensors.erase(name);
    folder.unusedTensors.push_back(name);
  }
  std::optional<JsonObject> quantization = folder.json.object("quantization_config");
  std::vector<int64_t> block = quantization ? readBlockShape(*quantization) : std::vector<int64_t>();
  HLX_TRY(folder.json.status());
  for (const std::string &name : weights)
    if (folder.tensors.contains(name))
      HLX_TRY(adoptScalesOf(name, block, folder));
  return {};
}

} // namespace hlx::huggingface
