#include "runtime/tensor/HostTensor.h"

#include "runtime/tensor/SmallFloats.h"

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
  case ElementType::Bool: break;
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

bool isFloatType(ElementType type) { return type <= ElementType::F8_E4M3; }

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

Status convertElements(ElementType from, std::span<const std::byte> source, ElementType to, std::byte *target) {
  if (from == to) {
    std::ranges::copy(source, target);
    return {};
  }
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
  return withStorage(type, [&]<typename Storage>(Storage) { return double(load<Storage>(data.bytes.data(), index)); });
}

std::vector<float> HostTensor::toFloats() const {
  std::vector<float> values(size());
  // Every number has a nearest f32.
  (void)convertElements(type, data.bytes, ElementType::F32, reinterpret_cast<std::byte *>(values.data()));
  return values;
}

Result<HostTensor> HostTensor::convertedTo(ElementType target) const {
  if (target == type)
    return *this;
  std::vector<std::byte> converted(size() * elementBytes(target));
  HLX_TRY(convertElements(type, data.bytes, target, converted.data()));
  return HostTensor{target, shape, SharedBytes::adopt(std::move(converted))};
}

} // namespace hlx
