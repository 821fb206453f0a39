#pragma once

#include "runtime/plan/ElementType_generated.h"
#include "runtime/support/Files.h"

#include <map>
#include <vector>

namespace hlx {

using plan::ElementType;
using Shape = std::vector<int64_t>;

int64_t elementCount(std::span<const int64_t> shape);
/// "[2, 3]"
std::string describeShape(std::span<const int64_t> shape);
/// Bytes of one element in a file or on the host. A Bool has one here and four on the device.
size_t elementBytes(ElementType type);
bool isFloatType(ElementType type);
/// The name that safetensors uses, such as "F32" or "BOOL".
const char *typeName(ElementType type);
/// The bytes of a tensor, or nothing if a dimension is negative or the size passes 2^60.
std::optional<uint64_t> checkedBytes(std::span<const int64_t> shape, size_t bytesPerElement);

/// Converts the elements of `source` into `target`, which has room for as many. Neither need be aligned. Floats round
/// to nearest even, and F8_E4M3 saturates. A value that an integer type cannot hold exactly is a failure.
Status convertElements(ElementType from, std::span<const std::byte> source, ElementType to, std::byte *target);

/// An immutable row-major tensor in host memory. Copies share the data, which may be unaligned.
struct HostTensor {
  ElementType type = ElementType::F32;
  Shape shape;
  SharedBytes data;

  static HostTensor fromFloats(Shape shape, std::span<const float> values);
  static HostTensor fromInts(Shape shape, std::span<const int32_t> values);

  int64_t size() const { return elementCount(shape); }
  double at(int64_t index) const;
  std::vector<float> toFloats() const;
  /// See convertElements.
  Result<HostTensor> convertedTo(ElementType target) const;
};

using NamedTensors = std::map<std::string, HostTensor>;

} // namespace hlx
