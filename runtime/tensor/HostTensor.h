#pragma once

#include "runtime/support/Files.h"
#include "runtime/tensor/Blocks.h"

#include <map>
#include <vector>

namespace hlx {

using Shape = std::vector<int64_t>;

int64_t elementCount(std::span<const int64_t> shape);
/// "[2, 3]"
std::string describeShape(std::span<const int64_t> shape);
/// Bytes of one element in a file or on the host. A Bool has one here and four on the device. Not for a block
/// type.
size_t elementBytes(ElementType type);
/// The elements that are stored together: one, but for a block type.
size_t blockLength(ElementType type);
/// Bytes of `count` elements of any type, in whole blocks.
uint64_t storedBytes(ElementType type, uint64_t count);
/// Whether the last axis is a whole number of the type's blocks.
bool fitsBlocks(ElementType type, std::span<const int64_t> shape);
/// Block types count as floats.
bool isFloatType(ElementType type);
/// The name that safetensors or GGUF uses, such as "F32", "BOOL" or "Q4_K".
const char *typeName(ElementType type);
/// The bytes of a tensor, or nothing if a dimension is negative or the size passes 2^60.
std::optional<uint64_t> checkedBytes(std::span<const int64_t> shape, size_t bytesPerElement);
/// The same for any type. Nothing, too, if the shape does not fit its blocks.
std::optional<uint64_t> checkedBytes(std::span<const int64_t> shape, ElementType type);

/// Converts the elements of `source` into `target`, which has room for as many. Neither need be aligned. Floats round
/// to nearest even, and F8_E4M3 saturates. A value that an integer type cannot hold exactly is a failure. Block types
/// convert in whole blocks.
Status convertElements(ElementType from, std::span<const std::byte> source, ElementType to, std::byte *target);

/// An immutable row-major tensor in host memory. Copies share the data, which may be unaligned. With a block
/// type the shape still counts values, and the blocks run along the last axis.
struct HostTensor {
  ElementType type = ElementType::F32;
  Shape shape;
  SharedBytes data;

  static HostTensor fromFloats(Shape shape, std::span<const float> values);
  static HostTensor fromInts(Shape shape, std::span<const int32_t> values);

  int64_t size() const { return elementCount(shape); }
  double at(int64_t index) const;
  /// Rows run along the last axis; all the other axes count them.
  int64_t rowCount() const;
  /// The matrix of `count` rows from `first`, without a copy, so that a large tensor can be converted in pieces.
  HostTensor rows(int64_t first, int64_t count) const;
  std::vector<float> toFloats() const;
  /// See convertElements. Works on all cores.
  Result<HostTensor> convertedTo(ElementType target) const;
};

using NamedTensors = std::map<std::string, HostTensor>;

} // namespace hlx
