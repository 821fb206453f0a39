#include "tools/hlxc/Summary.h"

#include "runtime/plan/Footprint.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/support/Text.h"
#include "llvm/ADT/StringExtras.h"

namespace hlx {
namespace {

std::string row(const std::string &title, const std::string &text) {
  return text.empty() ? "" : formatted("  %-13s", title.c_str()) + text + '\n';
}

std::string counted(uint64_t count, const char *one, const char *many) {
  return describeCount(count) + ' ' + (count == 1 ? one : many);
}

std::string listDimensions(const Model &model) {
  return llvm::join(llvm::map_range(model.dimensions,
                                    [](const BoundDimension &bound) {
                                      return joined(printable(bound.name), '=', bound.size,
                                                    bound.isDefault ? " (default)" : "");
                                    }),
                    ", ");
}

std::string listTensors(const plan::Plan &plan, plan::Role role) {
  constexpr size_t kMostListed = 6;
  SmallVector<std::string> items;
  for (const plan::Tensor *tensor : *plan.tensors())
    if (tensor->role() == role && !isInternal(*tensor))
      items.push_back(joined(printable(nameOf(*tensor)), ' ', StringRef(typeName(tensor->type())).lower(),
                             describeShape(shapeOf(*tensor))));
  std::string listed = llvm::join(ArrayRef(items).take_front(kMostListed), ", ");
  return items.size() > kMostListed ? joined(listed, " and ", items.size() - kMostListed, " more") : listed;
}

std::string countTensors(const plan::Plan &plan, plan::Role role) {
  uint64_t tensors = 0, values = 0;
  for (const plan::Tensor *tensor : *plan.tensors())
    if (tensor->role() == role) {
      ++tensors;
      values += elementCount(shapeOf(*tensor));
    }
  return tensors ? counted(values, "value", "values") + " in " + counted(tensors, "tensor", "tensors") : "";
}

/// Such as "3.66 GiB in q4_k, 411 MiB in q6_k".
std::string listEncodings(const plan::Plan &plan) {
  std::map<std::string, uint64_t> bytes;
  for (const plan::Tensor *tensor : *plan.tensors())
    if (tensor->encoding())
      bytes[tensor->encoding()->str()] += storedBytes(tensor->type(), elementCount(shapeOf(*tensor)));
  return llvm::join(
      llvm::map_range(bytes,
                      [](const auto &entry) { return joined(describeBytes(entry.second), " in ", entry.first); }),
      ", ");
}

const char *describeLoss(plan::Loss loss) {
  switch (loss) {
  case plan::Loss::CrossEntropy:
    return "cross-entropy of the first output against labels";
  case plan::Loss::MeanSquaredError:
    return "mean squared error of the first output against labels";
  case plan::Loss::Model:
    return "the first output";
  case plan::Loss::Dpo:
    return "DPO, on a chosen and a rejected answer for each row of the batch";
  case plan::Loss::None:
    break;
  }
  return "none, so the plan does not train";
}

std::string describeProgram(const plan::Plan &plan, const plan::Program &program) {
  std::vector<std::string> names{step::kGradientsEntry, step::kUpdateEntry};
  if (plan.loss() == plan::Loss::None)
    names = {step::kForwardEntry};
  uint64_t dispatches = 0;
  for (const std::string &name : names)
    dispatches += findEntry(program, name)->dispatches()->size();
  return counted(dispatches, "dispatch", "dispatches") + " a step, " +
         describeBytes(Footprint::of(plan, program, entriesToLoad(program, names)).bytes()) + " of device memory" +
         (hasInt8Products(program) ? ", 8-bit products" : "");
}

} // namespace

std::string summarize(const Model &model, const plan::PlanT &table) {
  flatbuffers::FlatBufferBuilder packed;
  packed.Finish(plan::Plan::Pack(packed, &table));
  const plan::Plan &plan = *plan::GetPlan(packed.GetBufferPointer());
  auto tied = llvm::count_if(model.notes, [](const TensorNote &note) { return note.kind == TensorNote::Tied; });

  std::string text = printable(model.name) + '\n' + row("dimensions", listDimensions(model)) +
                     row("inputs", listTensors(plan, plan::Role::Input)) +
                     row("outputs", listTensors(plan, plan::Role::Output)) + row("loss", describeLoss(plan.loss())) +
                     row("trainable", countTensors(plan, plan::Role::Parameter)) +
                     row("frozen", countTensors(plan, plan::Role::Frozen)) + row("encoded", listEncodings(plan)) +
                     row("tied", tied ? counted(tied, "tensor", "tensors") : "");
  for (const plan::Program *program : *plan.programs())
    text += row(program->target()->str(), describeProgram(plan, *program));
  return text;
}

std::string explainTensors(const Model &model) {
  constexpr const char *kKinds[] = {"trainable", "frozen", "tied", "constant"};
  std::string text;
  for (const TensorNote &note : model.notes)
    text += formatted("%-10s", kKinds[note.kind]) + printable(note.name) + ": " + printable(note.reason) + '\n';
  return text;
}

} // namespace hlx
