#include "runtime/tensor/gguf/Format.h"

#include <algorithm>
#include <bit>

namespace hlx::gguf {
namespace {

static_assert(std::endian::native == std::endian::little, "numbers are copied as they lie in the file");

constexpr uint64_t kDefaultAlignment = 32, kLargestAlignment = 1 << 20;

struct KnownType {
  uint32_t number;
  ElementType type;
};

using enum ElementType;
constexpr KnownType kKnownTypes[] = {{0, F32},   {1, F16},   {2, Q4_0},    {3, Q4_1},    {6, Q5_0},
                                     {7, Q5_1},  {8, Q8_0},  {10, Q2_K},   {11, Q3_K},   {12, Q4_K},
                                     {13, Q5_K}, {14, Q6_K}, {20, IQ4_NL}, {23, IQ4_XS}, {24, I8},
                                     {25, I16},  {26, I32},  {27, I64},    {28, F64},    {30, BF16}};

struct RefusedType {
  uint32_t number;
  const char *name;
};

constexpr RefusedType kRefusedTypes[] = {
    {9, "Q8_1"},   {15, "Q8_K"},  {16, "IQ2_XXS"}, {17, "IQ2_XS"},   {18, "IQ3_XXS"},  {19, "IQ1_S"},
    {21, "IQ3_S"}, {22, "IQ2_S"}, {29, "IQ1_M"},   {31, "Q4_0_4_4"}, {32, "Q4_0_4_8"}, {33, "Q4_0_8_8"},
    {34, "TQ1_0"}, {35, "TQ2_0"}, {39, "MXFP4"},   {40, "NVFP4"},    {41, "Q1_0"}};

} // namespace

Result<ElementType> typeOfNumber(uint32_t number) {
  if (const auto *known = std::ranges::find(kKnownTypes, number, &KnownType::number); known != std::end(kKnownTypes))
    return known->type;
  const auto *refused = std::ranges::find(kRefusedTypes, number, &RefusedType::number);
  if (refused == std::end(kRefusedTypes))
    return Status::error("has the unknown type ", number);
  return Status::error("is ", refused->name,
                       ", which HLX does not decode; take the model in Q4_K_M, Q8_0 or another of "
                       "the Qn_K, Qn_0, Qn_1 and IQ4 encodings");
}

std::optional<uint32_t> numberOfType(ElementType type) {
  const auto *known = std::ranges::find(kKnownTypes, type, &KnownType::type);
  return known == std::end(kKnownTypes) ? std::nullopt : std::optional(known->number);
}

Result<uint64_t> alignmentOf(const Metadata &metadata) {
  MetadataReader keys(metadata);
  uint64_t alignment = keys.integer("general.alignment", 1, kLargestAlignment).value_or(kDefaultAlignment);
  if (!std::has_single_bit(alignment))
    keys.refuse("general.alignment", joined("is ", alignment, ", but must be a power of two"));
  HLX_TRY(keys.status());
  return alignment;
}

} // namespace hlx::gguf
