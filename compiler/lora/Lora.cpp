#include "compiler/lora/Lora.h"

#include "compiler/graph/ModuleEditor.h"
#include "compiler/graph/RegisteredPass.h"
#include "runtime/plan/StepProtocol.h"
#include "runtime/support/Parallel.h"
#include "runtime/support/Text.h"
#include "llvm/Support/GlobPattern.h"

#include <cmath>

namespace hlx {
namespace {

struct Projection {
  BufferOp weight;
  SmallVector<MatmulOp> products;
  /// Whether the weight is `[outputs, inputs]`, as in PyTorch's Linear.
  bool isTransposed = false;

  int64_t inputs() { return weight.getTensorType().getDimSize(isTransposed ? 1 : 0); }
  int64_t outputs() { return weight.getTensorType().getDimSize(isTransposed ? 0 : 1); }
};

/// Returns false at a use that an adapter would miss, such as the lookup in a tied embedding.
bool collectProducts(Value matrix, bool isTransposed, Projection &projection) {
  return llvm::all_of(matrix.getUsers(), [&](Operation *user) {
    if (auto transpose = dyn_cast<TransposeOp>(user))
      return collectProducts(transpose, !isTransposed, projection);
    auto product = dyn_cast<MatmulOp>(user);
    if (!product || product.getLhs() == matrix ||
        (!projection.products.empty() && projection.isTransposed != isTransposed))
      return false;
    projection.isTransposed = isTransposed;
    projection.products.push_back(product);
    return true;
  });
}

SmallVector<Projection> findProjections(ModuleOp module) {
  DenseMap<StringRef, SmallVector<ReadOp>> reads;
  module.walk([&](ReadOp read) { reads[read.getBuffer()].push_back(read); });
  SmallVector<Projection> projections;
  for (BufferOp buffer : module.getOps<BufferOp>()) {
    Projection projection{buffer};
    if (buffer.getRole() == Role::Parameter && buffer.getTensorType().getRank() == 2 &&
        llvm::all_of(reads[buffer.getSymName()],
                     [&](ReadOp read) { return collectProducts(read, false, projection); }) &&
        !projection.products.empty())
      projections.push_back(projection);
  }
  return projections;
}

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

Result<HostTensor> merged(Projection projection, const HostTensor &weight, const HostTensor &down, const HostTensor &up,
                          double scale) {
  int64_t inputs = projection.inputs(), outputs = projection.outputs(), rank = down.shape[0];
  if (down.shape != Shape{rank, inputs} || up.shape != Shape{outputs, rank})
    return Status::error("the adapters of ", inQuotes(projection.weight.getUserName()), " are ",
                         describeShape(down.shape), " and ", describeShape(up.shape), ", which do not fit ", inputs,
                         " inputs and ", outputs, " outputs");
  std::vector<float> values = weight.toFloats(), a = down.toFloats(), b = up.toFloats();
  parallelFor(outputs, [&](size_t output) {
    std::vector<double> change(inputs);
    for (int64_t k = 0; k < rank; ++k)
      for (int64_t input = 0; input < inputs; ++input)
        change[input] += double(b[output * rank + k]) * a[k * inputs + input];
    for (int64_t input = 0; input < inputs; ++input)
      values[projection.isTransposed ? output * inputs + input : input * outputs + output] +=
          float(scale * change[input]);
  });
  return HostTensor{ElementType::F32, weight.shape, SharedBytes::adopt(std::move(values))};
}

const RegisteredPass kPass("add-lora", "Add low-rank adapters; takes RANK or RANK,GLOB",
                           [](ModuleOp module, StringRef argument) -> LogicalResult {
                             auto [rank, glob] = argument.split(',');
                             LoraOptions options;
                             if (rank.getAsInteger(10, options.rank) || options.rank <= 0)
                               return module.emitError("expected a rank");
                             if (!glob.empty())
                               options.targets = {glob.str()};
                             return addLora(module, options);
                           });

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

bool isLoraTensor(StringRef name) {
  return name == step::kLoraAlpha || name.ends_with(step::kLoraDownSuffix) || name.ends_with(step::kLoraUpSuffix);
}

Result<double> loraScale(const NamedTensors &adapters) {
  auto alpha = adapters.find(step::kLoraAlpha);
  if (alpha == adapters.end() || alpha->second.size() != 1)
    return Status::error("the LoRA adapters come without the scalar ", inQuotes(step::kLoraAlpha));
  std::optional<int64_t> rank;
  for (const auto &[name, tensor] : adapters) {
    if (!name.ends_with(step::kLoraDownSuffix))
      continue;
    if (tensor.shape.size() != 2 || tensor.size() == 0 || tensor.shape[0] != rank.value_or(tensor.shape[0]))
      return Status::error(inQuotes(name), " is ", describeShape(tensor.shape), ", not a matrix of the adapters' rank");
    rank = tensor.shape[0];
  }
  if (!rank)
    return Status::error("the weights hold no LoRA adapter");
  return alpha->second.at(0) / double(*rank);
}

Result<NamedTensors> mergeLora(ModuleOp module, const NamedTensors &weights, const NamedTensors &adapters) {
  HLX_ASSIGN(double scale, loraScale(adapters));
  NamedTensors unused = adapters, result;
  unused.erase(step::kLoraAlpha);
  for (Projection &projection : findProjections(module)) {
    std::string name = projection.weight.getUserName().str();
    auto down = unused.extract(name + step::kLoraDownSuffix), up = unused.extract(name + step::kLoraUpSuffix);
    if (!down && !up)
      continue;
    if (!down || !up || !weights.contains(name))
      return Status::error("merging needs ", inQuotes(name), " and both of its adapters");
    HLX_ASSIGN(result[name], merged(projection, weights.at(name), down.mapped(), up.mapped(), scale));
  }
  if (!unused.empty())
    return Status::error(inQuotes(unused.begin()->first), " adapts no trainable projection of this model");
  return result;
}

} // namespace hlx
