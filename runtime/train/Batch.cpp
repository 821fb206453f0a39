#include "runtime/train/Batch.h"

#include "runtime/executor/Encoding.h"
#include "runtime/support/Text.h"
#include "runtime/tensor/Safetensors.h"

namespace hlx {

Result<Batch> Batch::read(const PlanFile &plan, const std::string &path) {
  HLX_ASSIGN(SafetensorsFile file, readSafetensors(path));
  Batch batch;
  for (auto &[name, value] : file.tensors) {
    const plan::Tensor *input = plan.findTensor(plan::Role::Input, name);
    if (!input)
      batch.unknownNames.push_back(name);
    else if (Status status = checkCompatible(*input, value); status.ok())
      batch.inputs[name] = std::move(value);
    else
      return Status::error(inQuotes(path), ": ", status.message());
  }
  return batch;
}

Status Batch::checkComplete(const Session &session) const {
  std::string missing;
  for (const plan::Tensor *input : session.plan().tensors(plan::Role::Input))
    if (!isInternal(*input) && session.holds(*input) && !inputs.contains(input->name()->str()))
      missing += joined(missing.empty() ? "" : ", ", describeTensor(*input), " (", typeName(input->type()), " ",
                        describeShape(shapeOf(*input)), ")");
  return missing.empty() ? Status() : Status::error("the input file lacks the ", missing);
}

} // namespace hlx
