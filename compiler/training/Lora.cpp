#include "compiler/training/Lora.h"

#include "compiler/ir/ModuleEditor.h"
#include "compiler/weights/Adapters.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/support/Text.h"
#include "llvm/Support/GlobPattern.h"

#include <cmath>

namespace hlx {
namespace {

/// Whether the op only adds a bias to its operand, or reshapes it.
bool passesOn(Operation *op) {
  auto binary = dyn_cast<BinaryOp>(op);
  return isView(op) ||
         (binary && binary.getKind() == BinaryKind::Add && llvm::any_of(op->getOperands(), [](Value operand) {
            return static_cast<bool>(operand.getDefiningOp<BroadcastOp>());
          }));
}

bool isHead(Operation *op, const ModuleEditor &editor) {
  return llvm::any_of(op->getUsers(), [&](Operation *user) {
    auto write = dyn_cast<WriteOp>(user);
    return write ? editor.buffer(write.getBuffer()).getRole() == Role::Output : passesOn(user) && isHead(user, editor);
  });
}

/// PEFT's short names work too: `q_proj` stands for `*.q_proj.weight`.
bool matches(const llvm::GlobPattern &glob, StringRef name) {
  StringRef layer = name;
  layer.consume_back(".weight");
  bool matched = glob.match(name);
  for (; !layer.empty(); layer = layer.split('.').second)
    matched |= glob.match(layer);
  return matched;
}

Result<SmallVector<Projection>> chooseProjections(ModuleOp module, const ModuleEditor &editor,
                                                  ArrayRef<std::string> targets) {
  SmallVector<Projection> all = findProjections(module);
  if (all.empty())
    return Status::error("the model has no trainable projection for --lora to adapt");
  DenseSet<Operation *> chosen;
  for (const std::string &target : targets) {
    llvm::Expected<llvm::GlobPattern> glob = llvm::GlobPattern::create(target);
    if (!glob)
      return Status::error("--lora-target ", inQuotes(target), ": ", llvm::toString(glob.takeError()));
    auto isNamed = [&](Projection &projection) {
      return matches(*glob, projection.weight.getUserName()) || matches(*glob, projection.weight.getSymName());
    };
    if (llvm::none_of(all, isNamed))
      return Status::error("--lora-target ", inQuotes(target), " matches no projection, such as ",
                           inQuotes(all.front().weight.getSymName()), "; a frozen or tied weight is not one");
    for (Projection &projection : llvm::make_filter_range(all, isNamed))
      chosen.insert(projection.weight);
  }
  llvm::erase_if(all, [&](Projection &projection) {
    return targets.empty() ? llvm::any_of(projection.products, [&](MatmulOp op) { return isHead(op, editor); })
                           : !chosen.contains(projection.weight);
  });
  if (all.empty())
    return Status::error("the model's only projections are output heads; name them with --lora-target");
  return all;
}

void adapt(ModuleEditor &editor, Projection &projection, int64_t rank, BufferOp alpha) {
  mlir::Builder types(alpha.getContext());
  auto adapter = [&](StringRef suffix, ArrayRef<int64_t> shape) {
    return editor.addBuffer(Role::Parameter, (projection.weight.getUserName() + suffix).str(),
                            RankedTensorType::get(shape, types.getF32Type()));
  };
  BufferOp down = adapter(step::kLoraDownSuffix, {rank, projection.inputs()});
  BufferOp up = adapter(step::kLoraUpSuffix, {projection.outputs(), rank});
  // PEFT's spread for A. B starts at zero, so the model starts unchanged.
  down.setInitStddevAttr(types.getF64FloatAttr(1 / std::sqrt(3.0 * double(projection.inputs()))));
  up.setInitMeanAttr(types.getF64FloatAttr(0));

  for (MatmulOp product : projection.products) {
    Builder b = Builder::after(product);
    Value narrow = b.matmul(product.getLhs(), b.swapAxes(b.read(down), 0, 1));
    narrow = b.mul(narrow, b.div(b.read(alpha), double(rank)));
    Value sum = b.add(product.getResult(), b.matmul(narrow, b.swapAxes(b.read(up), 0, 1)));
    product.getResult().replaceAllUsesExcept(sum, sum.getDefiningOp());
  }
}

} // namespace

LogicalResult addLora(ModuleOp module, const LoraOptions &options) {
  ModuleEditor editor(module);
  Result<SmallVector<Projection>> projections = chooseProjections(module, editor, options.targets);
  if (!projections.ok())
    return mlir::emitError(mlir::UnknownLoc::get(module.getContext()), projections.status().message());
  for (BufferOp buffer : module.getOps<BufferOp>())
    if (buffer.getRole() == Role::Parameter)
      buffer.setRole(Role::Frozen);

  mlir::Builder types(module.getContext());
  BufferOp alpha = editor.addBuffer(Role::Frozen, step::kLoraAlpha, RankedTensorType::get({}, types.getF32Type()));
  alpha.setInitMeanAttr(types.getF64FloatAttr(options.alpha.value_or(double(options.rank))));
  for (Projection &projection : *projections)
    adapt(editor, projection, options.rank, alpha);
  return success();
}

} // namespace hlx
