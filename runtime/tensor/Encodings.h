// The ways in which a frozen weight can be stored. The compiler, the dialect and the executor share this one table.
#pragma once

#include "runtime/tensor/HostTensor.h"

#include <optional>

namespace hlx {

inline constexpr double kLargestFloat8 = 448;

/// A weight as it is stored.
struct EncodedWeight {
  HostTensor stored;
  /// f32 factors, in the weight's shape but for one axis of size one.
  std::optional<HostTensor> scales;
};

struct WeightEncoding {
  /// As `--weight-type`, the IR and a plan spell it.
  std::string_view name;
  ElementType storedType;
  /// Whether each output channel has a scale, in a tensor of its own.
  bool hasChannelScales = false;
  /// The encoding to take when a weight's rows are not whole blocks of this one.
  std::string_view fallback;

  /// This encoding, or the first of its fallbacks whose blocks fit the rows of `shape`.
  const WeightEncoding &fitting(const Shape &shape) const;
  /// The shape of a weight's buffer on the device, which counts bytes along the last axis of a block encoding.
  Shape storedShape(Shape shape) const;
  /// The inverse of that.
  Shape decodedShape(Shape stored) const;
  /// `scaleShape` matters only with channel scales. A value that the encoding cannot hold is a failure.
  Result<EncodedWeight> encode(const HostTensor &weight, const Shape &scaleShape = {}) const;
};

/// The f32 values of a weight. The axes of its scales divide its own.
HostTensor applyScales(const HostTensor &stored, const HostTensor &scales);

std::span<const WeightEncoding> weightEncodings();
/// Null for an unknown name.
const WeightEncoding *findEncoding(std::string_view name);
/// The encoding that stores a float type or a block type as it is, without separate scales. Null if there is none.
const WeightEncoding *plainEncoding(ElementType type);

} // namespace hlx
