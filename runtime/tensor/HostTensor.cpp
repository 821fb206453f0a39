#include "runtime/tensor/HostTensor.h"

#include "runtime/support/Parallel.h"
#include "runtime/tensor/SmallFloats.h"

#include <cassert>
#include <cstring>

namespace hlx {
namespace {

/// Any byte but zero is true.
struct Boolean {
  uint8_t byte;
};

/// Calls `visit` with a value of the C++ type that stores `type`.
template <typename Visitor>
auto withStorage(ElementType type, Visitor visit) {
  // clang-format off
  // NOLINTBEGIN(bugprone-branch-clone): the cases differ in type.
  switch (type) {
  case ElementType::F32: return visit(float());
  case ElementType::F16: return visit(Float16());
  case ElementType::BF16: return visit(BFloat16());
  case ElementType::F64: return visit(double());
  case ElementType::F8_E4M3: return visit(Float8());
  case ElementType::I64: return visit(int64_t());
  case ElementType::I32: return visit(int32_t());
  case ElementType::I16: return visit(int16_t());
  case ElementType::I8: return visit(int8_t());
  case ElementType::U64: return visit(uint64_t());
  case ElementType::U32: return visit(uint32_t());
  case ElementType::U16: return visit(uint16_t());
  case ElementType::U8: return visit(uint8_t());
  default: assert(type == ElementType::Bool);
  }
  // NOLINTEND(bugprone-branch-clone)
  // clang-format on
  return visit(Boolean());
}

/// Reads an element as the widest number of its kind.
template <typename Storage>
auto load(const std::byte *elements, size_t index) {
  Storage element;
  std::memcpy(&element, elements + index * sizeof element, sizeof element);
  if constexpr (std::is_floating_point_v<Storage> || std::is_same_v<Storage, uint64_t>)
    return element;
  else if constexpr (std::is_integral_v<Storage>)
    return int64_t{element};
  else if constexpr (std::is_same_v<Storage, Boolean>)
    return int64_t{element.byte != 0};
  else
    return element.toFloat();
}

template <typename Integer, typename Number>
bool holdsExactly(Number value) {
  using Limits = std::numeric_limits<Integer>;
  if constexpr (std::is_integral_v<Number>)
    return std::in_range<Integer>(value);
  else
    return value == std::trunc(value) && value >= double(Limits::min()) && value < double(Limits::max()) + 1;
}

/// Returns the number of elements that fit, up to the first that does not.
template <typename Storage, typename Number>
size_t store(std::span<const Number> values, std::byte *target) {
  for (size_t index = 0; index < values.size(); ++index) {
    Number value = values[index];
    Storage element;
    if constexpr (std::is_integral_v<Storage>) {
      if (!holdsExactly<Storage>(value))
        return index;
      element = Storage(value);
    } else if constexpr (std::is_floating_point_v<Storage>) {
      element = Storage(value);
    } else if constexpr (std::is_same_v<Storage, Boolean>) {
      element.byte = value != 0;
    } else {
      element = Storage::from(std::conditional_t<std::is_integral_v<Number>, double, Number>(value));
    }
    std::memcpy(target + index * sizeof element, &element, sizeof element);
  }
  return values.size();
}

template <typename Number>
Status storeAs(ElementType type, std::span<const Number> values, std::byte *target) {
  size_t stored = withStorage(type, [&]<typename Storage>(Storage) { return store<Storage>(values, target); });
  if (stored < values.size())
    return Status::error("the value ", values[stored], " does not fit ", typeName(type));
  return {};
}

size_t elementsIn(ElementType type, std::span<const std::byte> bytes) {
  return bytes.size() / storedBytes(type, blockLength(type)) * blockLength(type);
}

/// Goes through f32, a few blocks at a time.
Status convertBlocks(ElementType from, std::span<const std::byte> source, ElementType to, std::byte *target) {
  if (isBlockType(to) && !blockFormat(to).encode)
    return Status::error("HLX reads ", typeName(to), " but does not write it");
  size_t count = elementsIn(from, source);
  if (count % blockLength(to) != 0)
    return Status::error(count, " values do not fill blocks of ", typeName(to));
  constexpr size_t kPiece = 1024;
  float piece[kPiece];
  for (size_t first = 0; first < count; first += kPiece) {
    std::span values(piece, std::min(kPiece, count - first));
    std::span stored = source.subspan(storedBytes(from, first), storedBytes(from, values.size()));
    if (isBlockType(from))
      blockFormat(from).decode(stored.data(), values.size(), piece);
    else
      HLX_TRY(convertElements(from, stored, ElementType::F32, reinterpret_cast<std::byte *>(piece)));

    std::byte *next = target + storedBytes(to, first);
    if (!isBlockType(to)) {
      HLX_TRY(convertElements(ElementType::F32, std::as_bytes(values), to, next));
      continue;
    }
    for (float value : values)
      if (!(std::fabs(value) <= kLargestBlockValue))
        return Status::error("the value ", value, " does not fit ", typeName(to));
    blockFormat(to).encode(piece, values.size(), next);
  }
  return {};
}

Status convertOnAllCores(const HostTensor &tensor, ElementType to, std::byte *target) {
  // A multiple of every block's length, and long enough to be worth a thread.
  constexpr size_t kShare = 1 << 18;
  size_t count = std::min<size_t>(tensor.size(), elementsIn(tensor.type, tensor.data.bytes));
  std::vector<Status> results((count + kShare - 1) / kShare);
  parallelFor(results.size(), [&](size_t index) {
    size_t first = index * kShare, size = std::min(kShare, count - first);
    std::span source = tensor.data.bytes.subspan(storedBytes(tensor.type, first), storedBytes(tensor.type, size));
    results[index] = convertElements(tensor.type, source, to, target + storedBytes(to, first));
  });
  auto failure = std::ranges::find_if_not(results, &Status::ok);
  return failure == results.end() ? Status() : *failure;
}

} // namespace

int64_t elementCount(std::span<const int64_t> shape) {
  int64_t count = 1;
  for (int64_t size : shape)
    count *= size;
  return count;
}

std::string describeShape(std::span<const int64_t> shape) {
  std::string text = "[";
  for (int64_t size : shape)
    text += joined(text.size() > 1 ? ", " : "", size);
  return text + "]";
}

size_t elementBytes(ElementType type) {
  return withStorage(type, [](auto element) { return sizeof element; });
}

size_t blockLength(ElementType type) { return isBlockType(type) ? blockFormat(type).length : 1; }

uint64_t storedBytes(ElementType type, uint64_t count) {
  return isBlockType(type) ? count / blockFormat(type).length * blockFormat(type).bytes : count * elementBytes(type);
}

bool fitsBlocks(ElementType type, std::span<const int64_t> shape) {
  return (shape.empty() ? 1 : shape.back()) % int64_t(blockLength(type)) == 0;
}

bool isFloatType(ElementType type) { return type <= ElementType::F8_E4M3 || isBlockType(type); }

const char *typeName(ElementType type) { return type == ElementType::Bool ? "BOOL" : plan::EnumNameElementType(type); }

std::optional<uint64_t> checkedBytes(std::span<const int64_t> shape, size_t bytesPerElement) {
  // An empty axis does not excuse the others: strides are products of them.
  uint64_t bytes = bytesPerElement;
  for (int64_t size : shape) {
    if (size < 0 || uint64_t(size) > (uint64_t(1) << 60) / bytes)
      return std::nullopt;
    bytes *= std::max<int64_t>(size, 1);
  }
  return elementCount(shape) * bytesPerElement;
}

std::optional<uint64_t> checkedBytes(std::span<const int64_t> shape, ElementType type) {
  if (!checkedBytes(shape, isBlockType(type) ? 2 : elementBytes(type)) || !fitsBlocks(type, shape))
    return std::nullopt;
  return storedBytes(type, elementCount(shape));
}

Status convertElements(ElementType from, std::span<const std::byte> source, ElementType to, std::byte *target) {
  if (from == to) {
    std::ranges::copy(source, target);
    return {};
  }
  if (isBlockType(from) || isBlockType(to))
    return convertBlocks(from, source, to, target);
  // Going through blocks of the widest number keeps the code linear in the number of types.
  return withStorage(from, [&]<typename Storage>(Storage) -> Status {
    using Number = decltype(load<Storage>(nullptr, 0));
    constexpr size_t kBlock = 1024;
    Number block[kBlock];
    size_t count = source.size() / sizeof(Storage);
    for (size_t first = 0; first < count; first += kBlock) {
      size_t size = std::min(kBlock, count - first);
      for (size_t i = 0; i < size; ++i)
        block[i] = load<Storage>(source.data(), first + i);
      HLX_TRY(storeAs(to, std::span<const Number>(block, size), target + first * elementBytes(to)));
    }
    return {};
  });
}

HostTensor HostTensor::fromFloats(Shape shape, std::span<const float> values) {
  return {ElementType::F32, std::move(shape), SharedBytes::copyOf(values.data(), values.size_bytes())};
}

HostTensor HostTensor::fromInts(Shape shape, std::span<const int32_t> values) {
  return {ElementType::I32, std::move(shape), SharedBytes::copyOf(values.data(), values.size_bytes())};
}

double HostTensor::at(int64_t index) const {
  if (isBlockType(type)) {
    std::vector<float> block(blockLength(type));
    blockFormat(type).decode(data.bytes.data() + storedBytes(type, index), block.size(), block.data());
    return block[index % block.size()];
  }
  return withStorage(type, [&]<typename Storage>(Storage) { return double(load<Storage>(data.bytes.data(), index)); });
}

int64_t HostTensor::rowCount() const {
  return shape.empty() ? 1 : elementCount(std::span(shape).first(shape.size() - 1));
}

HostTensor HostTensor::rows(int64_t first, int64_t count) const {
  int64_t length = shape.empty() ? 1 : shape.back();
  uint64_t rowBytes = storedBytes(type, length);
  return {type, {count, length}, data.slice(first * rowBytes, count * rowBytes)};
}

std::vector<float> HostTensor::toFloats() const {
  std::vector<float> values(size());
  // Every number has a nearest f32.
  (void)convertOnAllCores(*this, ElementType::F32, reinterpret_cast<std::byte *>(values.data()));
  return values;
}

Result<HostTensor> HostTensor::convertedTo(ElementType target) const {
  if (target == type)
    return *this;
  if (!fitsBlocks(target, shape))
    return Status::error("the rows of ", describeShape(shape), " are not whole blocks of ", blockLength(target),
                         " values, as ", typeName(target), " needs");
  std::vector<std::byte> converted(storedBytes(target, size()));
  HLX_TRY(convertOnAllCores(*this, target, converted.data()));
  return HostTensor{target, shape, SharedBytes::adopt(std::move(converted))};
}

} // namespace hlx
