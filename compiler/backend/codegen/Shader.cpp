#include "compiler/backend/codegen/Shader.h"

#include "compiler/backend/codegen/GlslLibrary.h"
#include "compiler/backend/codegen/Skeletons.h"
#include "compiler/backend/target/GraphQueries.h"
#include "compiler/backend/target/Sizes.h"

#include <bit>
#include <charconv>
#include <cmath>

namespace hlx {
namespace {

using plan::Feature;

/// Push constants are sure to hold 128 bytes.
constexpr size_t kMaxPushedAddresses = 16;

/// Indexing a buffer reference wraps at 4 GiB on some drivers, and others may treat the offset as signed.
constexpr int64_t kMaxIndexedBytes = int64_t(1) << 31;

StringRef storageName(Type element) {
  return element.isF32()         ? "F32"
         : element.isF16()       ? "F16"
         : element.isBF16()      ? "BF16"
         : element.isInteger(32) ? "I32"
                                 : "U32";
}

} // namespace

std::string floatLiteral(double value) {
  auto rounded = float(value);
  if (!std::isnormal(rounded) && rounded != 0)
    return joined("uintBitsToFloat(", std::bit_cast<uint32_t>(rounded), "u)");
  std::array<char, 32> digits{};
  std::string text(digits.data(), std::to_chars(digits.begin(), digits.end(), rounded).ptr);
  if (text.find_first_of(".e") == std::string::npos)
    text += ".0";
  return std::signbit(rounded) ? "(" + text + ")" : text;
}

void Shader::useMatrices() {
  bool isBFloat = usesBf16(context.target());
  require(Feature::CooperativeMatrix | Feature::Storage16 | (isBFloat ? Feature::BFloat16 : Feature::Float16));
  define("Operand", isBFloat ? "bfloat16_t" : "float16_t");
  define("OperandPair", isBFloat ? "bf16vec2" : "f16vec2");
  define("packOperands(vector)", isBFloat ? "packBF16(vector)" : "packF16(vector)");
  define("packGainedPair(pair)", isBFloat ? "truncateToBF16(pair)" : "packFloat2x16(f16vec2(pair))");
  define("OPERAND_GAIN", isBFloat ? "BF16_GAIN" : "1.0");
}

std::string Shader::bind(const Memory &memory, bool isWrite) {
  if (memory.element.isF16() || memory.element.isBF16())
    require(Feature::Storage16 | (memory.element.isBF16() ? Feature::BFloat16 : Feature{}));
  // That feature makes a conversion round to nearest, as NVIDIA's always does.
  if (isWrite && memory.element.isF16() && context.target() == Target::CoopmatBf16)
    require(Feature::Float16);
  auto *slot =
      llvm::find_if(code.slots, [&](const Slot &own) { return own.kind == memory.kind && own.index == memory.index; });
  if (slot == code.slots.end())
    slot = &code.slots.emplace_back(Slot{memory.kind, memory.index});
  (isWrite ? slot->isWritten : slot->isRead) = true;
  return joined("tensors.t", slot - code.slots.begin());
}

std::string Shader::element(const Memory &memory, const std::string &index, int64_t width, bool isWrite) {
  // For single bytes, the caller's index counts words.
  bool isPacked = isByte(memory.element) && width <= kLanes;
  std::string type =
      width > kLanes ? "U32x4" : storageName(memory.element).str() + (width == 4 && !isPacked ? "x4" : "");
  // Intel's compiler takes many more registers for a vector of bf16 than for its bits.
  if (width == kLanes && memory.element.isBF16() && !isWrite)
    type = "U32x2";
  type += isWrite || memory.kind == Slot::Result ? "Out" : "In";
  std::string address = bind(memory, isWrite);
  if (memory.extent() * deviceBytes(memory.element) <= kMaxIndexedBytes)
    return joined(type, "(", address, ").at[", index, "]");
  int64_t stride = isPacked ? 4 : width * deviceBytes(memory.element);
  return joined(type, "(advance(", address, ", ", index, ", ", stride, "u)).at[0]");
}

std::string Shader::decode(StringRef encoding, Memory stored, const Index &run, const Index &vector) {
  hasDecoders = true;
  // The decoders read words, which need no feature.
  stored.element = mlir::IntegerType::get(stored.element.getContext(), 32);
  return joined("decode_", encoding.str(), "(", bind(stored, false), ", ", run.text(), ", ", vector.text(), ")");
}

plan::VariantT &Shader::addVariant(int64_t workgroups, int64_t threads) {
  if (code.variants.empty() && specializedSizes.empty())
    constant("WORKGROUPS", workgroups);
  int64_t limit = context.maxGridAxis;
  int64_t z = ceilDiv(workgroups, limit * limit), y = ceilDiv(workgroups, limit * z), x = ceilDiv(workgroups, y * z);
  code.threads = std::max(code.threads, threads);
  plan::VariantT &variant = code.variants.emplace_back();
  variant.grid = {uint32_t(x), uint32_t(y), uint32_t(z)};
  return variant;
}

void Shader::specialize(StringRef declarations, ArrayRef<int64_t> sizes) {
  definitions += skeletonText("matrix_shape.glsl") + skeletonText(declarations);
  specializedSizes.assign(sizes.begin(), sizes.end());
}

void Shader::setConstants(plan::VariantT &variant, int64_t workgroups, ArrayRef<int64_t> launch,
                          ArrayRef<int64_t> more) {
  llvm::append_range(variant.constants, launch);
  if (!specializedSizes.empty())
    variant.constants.push_back(workgroups);
  llvm::append_range(variant.constants, specializedSizes);
  llvm::append_range(variant.constants, more);
}

void Shader::launch(int64_t workgroups, int64_t threads) {
  plan::VariantT &variant = addVariant(workgroups, threads);
  if (!specializedSizes.empty())
    return setConstants(variant, workgroups, {threads, 1, 1, 1, 1}, {});
  constant("THREADS", threads);
  definitions += "layout(local_size_x = THREADS) in;\n";
}

void Shader::launchForShape(size_t shape, int64_t workgroups, int64_t threads, ArrayRef<int64_t> more) {
  if (code.variants.empty() && specializedSizes.empty())
    definitions += skeletonText("matrix_shape.glsl");
  MatrixShapeAttr matrix = context.device.getShape(shape);
  plan::VariantT &variant = addVariant(workgroups, threads);
  variant.matrix_shape = int32_t(shape);
  variant.subgroup_size = matrix.getSubgroup();
  setConstants(variant, workgroups, {threads, matrix.getM(), matrix.getN(), matrix.getK(), matrix.getSubgroup()}, more);
}

std::string Shader::extensions() const {
  const std::pair<Feature, const char *> byFeature[] = {
      {Feature::SubgroupOperations, "GL_KHR_shader_subgroup_shuffle"},
      {Feature::Storage16, "GL_EXT_shader_16bit_storage"},
      {Feature::Float16, "GL_EXT_shader_explicit_arithmetic_types_float16"},
      {Feature::Float16, "GL_EXT_spirv_intrinsics"},
      {Feature::CooperativeMatrix, "GL_EXT_spirv_intrinsics"},
      {Feature::BFloat16, "GL_EXT_bfloat16"},
      {Feature::Int8Matrices, "GL_EXT_shader_explicit_arithmetic_types_int8"},
      {Feature::IntegerDotProduct, "GL_EXT_integer_dot_product"},
      {Feature::CooperativeMatrix, "GL_KHR_memory_scope_semantics"},
      {Feature::CooperativeMatrix, "GL_KHR_cooperative_matrix"},
      {Feature::CooperativeMatrix, "GL_KHR_shader_subgroup_vote"},
      {Feature::CooperativeMatrix2, "GL_NV_cooperative_matrix2"},
  };
  std::string text;
  for (auto [feature, name] : byFeature)
    if ((code.features & feature) == feature)
      text += joined("#extension ", name, " : require\n");
  return text;
}

std::string Shader::addresses() {
  if (code.slots.empty())
    return "";
  // The variants of a dispatch share its addresses, though their hooks may reach them in different orders.
  auto order = llvm::to_vector(llvm::seq(code.slots.size()));
  if (!specializedSizes.empty())
    std::ranges::sort(order, {}, [&](size_t slot) { return std::pair(code.slots[slot].kind, code.slots[slot].index); });
  code.slots = llvm::to_vector(llvm::map_range(order, [&](size_t slot) { return code.slots[slot]; }));
  std::string members;
  for (size_t slot : order)
    members += joined(members.empty() ? "uvec2 t" : ", t", slot);
  if (code.slots.size() <= kMaxPushedAddresses)
    return joined("layout(push_constant) uniform Tensors { ", members, "; } tensors;\n");
  return joined("layout(buffer_reference, buffer_reference_align = 8, std430) readonly buffer Tensors { ", members,
                "; };\nlayout(push_constant) uniform Table { Tensors tensors; };\n");
}

DispatchCode Shader::finish(StringRef skeleton, StringRef engine) {
  if (usesF16(context.target()) && (code.features & Feature::Storage16) == Feature::Storage16)
    require(Feature::Float16);
  std::string types;
  if ((code.features & Feature::BFloat16) == Feature::BFloat16)
    types = skeletonText("bfloat16.glsl");
  if ((code.features & Feature::Storage16) == Feature::Storage16)
    types += "BUFFERS(F16, float16_t, f16vec4, 2)\n";
  if ((code.features & Feature::Float16) == Feature::Float16)
    types += skeletonText("float16.glsl");
  std::string library = joined(skeletonText("common.glsl"), types, hasDecoders ? skeletonText("encodings.glsl") : "");
  std::string own =
      joined(definitions, addresses(), "\n", hooks, engine.empty() ? "" : skeletonText(engine), skeletonText(skeleton));
  code.source = joined("#version 460\n", extensions(), "#define RESULT_QUALIFIER",
                       sharesResults ? " nonprivate\n" : "\n", usedPartOf(library, own), "\n", own);
  return std::move(code);
}

} // namespace hlx
