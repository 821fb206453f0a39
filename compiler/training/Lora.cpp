#include "compiler/training/Lora.h"

#include "compiler/ir/ModuleEditor.h"
#include "compiler/weights/Adapters.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/support/Text.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/GlobPattern.h"

#include <cmath>

namespace hlx {
namespace {

/// PEFT's name for the default targets.
constexpr const char *kAllLinear = "all-linear";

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

bool isHead(const Projection &projection, const ModuleEditor &editor) {
  return llvm::any_of(projection.products, [&](MatmulOp product) { return isHead(product, editor); });
}

/// PEFT's short names work too: `q_proj` stands for `*.q_proj.weight` and `*.q_proj.bias`.
bool matches(const llvm::GlobPattern &glob, StringRef name) {
  StringRef layer = name;
  if (!layer.consume_back(".weight"))
    layer.consume_back(".bias");
  bool matched = glob.match(name);
  for (; !layer.empty(); layer = layer.split('.').second)
    matched |= glob.match(layer);
  return matched;
}

/// The candidates that a flag's pattern names.
Result<SmallVector<BufferOp>> findMatches(const char *flag, const std::string &pattern, ArrayRef<BufferOp> candidates) {
  llvm::Expected<llvm::GlobPattern> glob = llvm::GlobPattern::create(pattern);
  if (!glob)
    return Status::error(flag, ' ', inQuotes(pattern), ": ", llvm::toString(glob.takeError()));
  return SmallVector<BufferOp>(llvm::make_filter_range(candidates, [&](BufferOp weight) {
    return matches(*glob, weight.getUserName()) || matches(*glob, weight.getSymName());
  }));
}

/// A head for a new task starts out random, so no adapter could make up for freezing it. Nothing in a file says so,
/// but `transformers` gives all such heads these names, and PEFT goes by them too.
bool isInTaskHead(BufferOp weight) {
  return llvm::any_of(std::array{weight.getUserName(), weight.getSymName()}, [](StringRef name) {
    return llvm::any_of(llvm::split(name, '.'), [](StringRef module) {
      return llvm::is_contained({"classifier", "pre_classifier", "score", "qa_outputs"}, module);
    });
  });
}

Result<DenseSet<Operation *>> chooseTrainedWhole(ArrayRef<BufferOp> parameters, ArrayRef<std::string> patterns) {
  DenseSet<Operation *> chosen;
  for (const std::string &pattern : patterns) {
    HLX_ASSIGN(SmallVector<BufferOp> named, findMatches("--lora-train", pattern, parameters));
    if (named.empty())
      return Status::error("--lora-train ", inQuotes(pattern), " matches no trainable weight; --explain lists them");
    chosen.insert(named.begin(), named.end());
  }
  return chosen;
}

Result<SmallVector<Projection>> chooseProjections(ModuleOp module, const ModuleEditor &editor,
                                                  ArrayRef<std::string> targets, const DenseSet<Operation *> &whole) {
  SmallVector<Projection> all = findProjections(module);
  llvm::erase_if(all, [&](Projection &projection) { return whole.contains(projection.weight); });
  if (all.empty())
    return Status::error("the model has no trainable projection for --lora to adapt");
  SmallVector<BufferOp> weights = llvm::map_to_vector(all, [](Projection &projection) { return projection.weight; });
  DenseSet<Operation *> named;
  for (const std::string &target : targets) {
    HLX_ASSIGN(SmallVector<BufferOp> found, findMatches("--lora-target", target, weights));
    if (found.empty() && target != kAllLinear)
      return Status::error("--lora-target ", inQuotes(target), " matches no projection, such as ",
                           inQuotes(weights.front().getSymName()), "; a frozen or tied weight is not one");
    named.insert(found.begin(), found.end());
  }
  bool takesAll = targets.empty() || llvm::is_contained(targets, kAllLinear);
  llvm::erase_if(all, [&](Projection &projection) {
    return !named.contains(projection.weight) &&
           (!takesAll || isHead(projection, editor) || isInTaskHead(projection.weight));
  });
  if (all.empty())
    return Status::error("the model's only projections are output heads; name them with --lora-target");
  return all;
}

void adapt(ModuleEditor &editor, Projection &projection, const LoraOptions &options, BufferOp alpha) {
  int64_t rank = options.rank;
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
    bool dropsOut = options.dropout > 0 && product->getParentOfType<EntryOp>().getSymName() == step::kForwardEntry;
    Value input = dropsOut ? editor.dropout(b, product.getLhs()) : Value(product.getLhs());
    Value lowRank = b.matmul(input, b.swapAxes(b.read(down), 0, 1));
    lowRank = b.mul(lowRank, b.div(b.read(alpha), double(rank)));
    Value sum = b.add(product.getResult(), b.matmul(lowRank, b.swapAxes(b.read(up), 0, 1)));
    product.getResult().replaceAllUsesExcept(sum, sum.getDefiningOp());
  }
}

/// Multiplies the rate of all dropout that the module has so far.
void scaleDropout(ModuleOp module, double factor) {
  module.walk([&](ReadOp read) {
    if (read.getBuffer() != step::kSettings)
      return;
    Builder b = Builder::after(read);
    std::vector<double> factors(step::SettingCount, 1);
    factors[step::DropoutRate] = factor;
    Value scaled = b.mul(read.getResult(), b.constant(b.getF32Type(), {step::SettingCount}, factors));
    read.getResult().replaceAllUsesExcept(scaled, scaled.getDefiningOp());
  });
}

Status addAdapters(ModuleOp module, const LoraOptions &options) {
  ModuleEditor editor(module);
  SmallVector<BufferOp> parameters(llvm::make_filter_range(
      module.getOps<BufferOp>(), [](BufferOp buffer) { return buffer.getRole() == Role::Parameter; }));
  HLX_ASSIGN(DenseSet<Operation *> whole, chooseTrainedWhole(parameters, options.trainedWhole));
  HLX_ASSIGN(SmallVector<Projection> projections, chooseProjections(module, editor, options.targets, whole));
  bool adaptsTaskHead = llvm::any_of(projections, [](Projection &each) { return isInTaskHead(each.weight); });
  for (BufferOp parameter : parameters)
    if (!whole.contains(parameter) && (adaptsTaskHead || !isInTaskHead(parameter)))
      parameter.setRole(Role::Frozen);
  if (options.dropout > 0)
    scaleDropout(module, options.modelDropout / options.dropout);

  mlir::Builder types(module.getContext());
  BufferOp alpha = editor.addBuffer(Role::Frozen, step::kLoraAlpha, RankedTensorType::get({}, types.getF32Type()));
  alpha.setInitMeanAttr(types.getF64FloatAttr(options.alpha.value_or(double(options.rank))));
  for (Projection &projection : projections)
    adapt(editor, projection, options, alpha);
  return {};
}

} // namespace

LogicalResult addLora(ModuleOp module, const LoraOptions &options) {
  if (Status status = addAdapters(module, options); !status.ok())
    return mlir::emitError(mlir::UnknownLoc::get(module.getContext()), status.message());
  return success();
}

SmallVector<BufferOp> findHeads(ModuleOp module) {
  ModuleEditor editor(module);
  SmallVector<BufferOp> heads;
  for (const Projection &projection : findProjections(module))
    if (isHead(projection, editor))
      heads.push_back(projection.weight);
  return heads;
}

} // namespace hlx
