#pragma once

#include "runtime/plan/Plan_generated.h"
#include "runtime/tensor/HostTensor.h"

namespace hlx {

/// A plan whose checksums, indices and offsets have all been verified.
class PlanFile {
public:
  static Result<std::shared_ptr<const PlanFile>> open(const std::string &path);
  /// `name` is for messages, and shared weights are looked for beside it. The bytes must be aligned to 8.
  static Result<std::shared_ptr<const PlanFile>> parse(const SharedBytes &bytes, const std::string &name);

  const std::string &name() const { return path; }
  const plan::Plan &table() const { return *root; }
  SharedBytes read(const plan::Blob &blob) const {
    return (blob.is_shared() ? sharedData : data).slice(blob.offset(), blob.size());
  }

  /// Null if there is none.
  const plan::Tensor *findTensor(plan::Role role, std::string_view tensorName) const;
  /// In the plan's order.
  std::vector<const plan::Tensor *> tensors(plan::Role role) const;
  /// Whether every program has the entry.
  bool hasEntry(std::string_view entryName) const;
  /// The elements of all tensors of a role.
  uint64_t countElements(plan::Role role) const;

private:
  std::string path;
  const plan::Plan *root = nullptr;
  /// The table is a copy, so that a session outlives a plan file that is rewritten in place.
  SharedBytes tableBytes;
  SharedBytes data, sharedData;
  std::map<std::pair<plan::Role, std::string_view>, const plan::Tensor *> tensorsByName;
};

inline std::string_view nameOf(const plan::Tensor &tensor) { return tensor.name()->string_view(); }
inline Shape shapeOf(const plan::Tensor &tensor) { return {tensor.shape()->begin(), tensor.shape()->end()}; }
/// Whether the tensor belongs to a protocol between the plan and the host, and not to the user's model.
inline bool isInternal(const plan::Tensor &tensor) { return nameOf(tensor).starts_with('$'); }
/// Whether tensors of the role have data or an initializer.
inline bool hasStoredValue(plan::Role role) {
  return role == plan::Role::Parameter || role == plan::Role::Frozen || role == plan::Role::Constant;
}

inline size_t deviceElementBytes(ElementType type) { return type == ElementType::Bool ? 4 : elementBytes(type); }
inline uint64_t placedBytes(const plan::Tensor &tensor, const plan::Placement &placement) {
  uint64_t count = elementCount(shapeOf(tensor));
  return isBlockType(placement.type()) ? storedBytes(placement.type(), count)
                                       : count * deviceElementBytes(placement.type());
}

/// Null if there is none.
const plan::Entry *findEntry(const plan::Program &program, std::string_view name);
/// "forward, gradients, update"
/// Whether the entry writes copies of one frozen weight. The executor runs those by itself.
bool isPreparation(const plan::Entry *entry);
/// The entries but for the preparations.
std::vector<const plan::Entry *> listedEntries(const plan::Program &program);
std::string describeEntries(const plan::Program &program);

} // namespace hlx
