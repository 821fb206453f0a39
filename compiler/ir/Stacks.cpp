#include "compiler/ir/Stacks.h"

namespace hlx {

bool isStack(BufferOp buffer) {
  return buffer.getTensorType().getRank() > 0 && buffer.getUserName().contains(kStackIndex);
}

std::vector<std::string> storedNames(BufferOp buffer) {
  if (!isStack(buffer))
    return {buffer.getUserName().str()};
  auto [before, after] = buffer.getUserName().split(kStackIndex);
  std::vector<std::string> names(buffer.getTensorType().getDimSize(0));
  for (size_t index = 0; index < names.size(); ++index)
    names[index] = joined(before.str(), index, after.str());
  return names;
}

ArrayRef<int64_t> storedShape(BufferOp buffer) {
  return buffer.getTensorType().getShape().drop_front(isStack(buffer) ? 1 : 0);
}

Result<std::optional<HostTensor>> findValues(const NamedTensors &weights, BufferOp buffer) {
  std::vector<std::string> names = storedNames(buffer);
  if (!isStack(buffer) || !llvm::all_of(names, [&](const std::string &name) { return weights.contains(name); })) {
    auto whole = weights.find(buffer.getUserName().str());
    return whole == weights.end() ? std::nullopt : std::optional(whole->second);
  }
  // A checkpoint in f32 may have replaced only some slices of a narrower model.
  ElementType type = weights.at(names.front()).type;
  if (llvm::any_of(names, [&](const std::string &name) { return weights.at(name).type != type; }))
    type = ElementType::F32;
  size_t sliceBytes = weights.at(names.front()).size() * elementBytes(type);
  std::vector<std::byte> bytes(names.size() * sliceBytes);
  for (size_t index = 0; index < names.size(); ++index) {
    const HostTensor &slice = weights.at(names[index]);
    HLX_TRY(convertElements(slice.type, slice.data.bytes, type, bytes.data() + index * sliceBytes));
  }
  return std::optional(HostTensor{type, buffer.getTensorType().getShape().vec(), SharedBytes::adopt(std::move(bytes))});
}

std::optional<HostTensor> findStored(const NamedTensors &weights, BufferOp buffer, const std::string &name,
                                     size_t index) {
  if (auto own = weights.find(name); own != weights.end())
    return own->second;
  auto whole = weights.find(buffer.getUserName().str());
  if (whole == weights.end())
    return std::nullopt;
  const HostTensor &stack = whole->second;
  size_t sliceBytes = stack.data.bytes.size() / stack.shape.front();
  return HostTensor{stack.type, storedShape(buffer).vec(), stack.data.slice(index * sliceBytes, sliceBytes)};
}

} // namespace hlx
