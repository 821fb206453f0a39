// x W + x A' B'   ->   x W
// read @w         ->   read @"$reference.w", for any other parameter
#include "compiler/training/Reference.h"

#include "compiler/ir/ModuleEditor.h"
#include "compiler/ir/Queries.h"
#include "compiler/ir/Stacks.h"
#include "compiler/transforms/simplify/Simplify.h"
#include "runtime/plan/PreferenceProtocol.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/plan/StoredWeights.h"
#include "runtime/support/Text.h"

namespace hlx {
namespace {

void replaceWithZeros(Value value) {
  value.replaceAllUsesWith(Builder::before(value.getDefiningOp()).splatLike(value, 0));
}

void removeAdapters(EntryOp entry, const ModuleEditor &editor) {
  for (MatmulOp product : entry.getOps<MatmulOp>())
    if (auto read = beforeViews(product.getRhs()).getDefiningOp<ReadOp>())
      if (BufferOp weight = editor.buffer(read.getBuffer());
          weight.getRole() == Role::Parameter && weight.getUserName().ends_with(step::kLoraUpSuffix))
        replaceWithZeros(product);
}

/// The only setting that a model reads is the rate of dropout.
void removeDropout(EntryOp entry) {
  for (ReadOp read : entry.getOps<ReadOp>())
    if (read.getBuffer() == step::kSettings)
      replaceWithZeros(read);
}

void readFrozenCopies(EntryOp entry, ModuleEditor &editor) {
  DenseMap<Operation *, BufferOp> copies;
  for (ReadOp read : entry.getOps<ReadOp>()) {
    BufferOp parameter = editor.buffer(read.getBuffer());
    if (parameter.getRole() != Role::Parameter)
      continue;
    BufferOp &copy = copies[parameter];
    if (!copy) {
      copy = editor.addCopy(parameter, step::kReferencePrefix);
      copy.setRole(Role::Frozen);
      // A run may start from other values than the file's, which its type would round.
      copy.removeSourceAttr();
    }
    read.setBuffer(copy.getSymName());
  }
}

} // namespace

void addReference(ModuleOp module) {
  ModuleEditor editor(module);
  EntryOp reference = editor.addEntry(kReferenceEntry);
  reference.getRegion().takeBody(mlir::OwningOpRef<EntryOp>(editor.entry(step::kForwardEntry).clone())->getRegion());
  for (WriteOp write : llvm::make_early_inc_range(reference.getOps<WriteOp>()))
    if (editor.buffer(write.getBuffer()).getRole() != Role::Output)
      write.erase();
  removeAdapters(reference, editor);
  removeDropout(reference);
  simplify(reference);
  readFrozenCopies(reference, editor);
}

void attachReferenceValues(Model &model) {
  for (BufferOp copy : model.module->getOps<BufferOp>()) {
    if (!copy.getUserName().starts_with(step::kReferencePrefix))
      continue;
    std::vector<std::string> names = storedNames(copy);
    names.push_back(copy.getUserName().str());
    for (const std::string &name : names)
      for (const std::string &part : {name, joined(name, kScaleSuffix)})
        if (auto values = model.weights.find(part.substr(std::strlen(step::kReferencePrefix)));
            values != model.weights.end())
          model.weights[part] = values->second;
  }
}

} // namespace hlx
