#pragma once

#include "compiler/backend/codegen/Index.h"
#include "compiler/backend/codegen/KernelCode.h"
#include "runtime/support/Status.h"

namespace hlx {

/// One kernel, with all that its generator needs to know.
struct KernelContext {
  KernelOp kernel;
  const KernelLayouts &layouts;
  const BackendOptions &options;

  mlir::Block &body() const { return *KernelOp(kernel).getBody(); }
  /// The values of the region that become the kernel's results.
  mlir::OperandRange results() const { return body().getTerminator()->getOperands(); }
  template <typename... Ops>
  Operation *find() const {
    auto found = llvm::find_if(body(), llvm::IsaPred<Ops...>);
    return found == body().end() ? nullptr : &*found;
  }
};

/// A tensor in memory, as a shader sees it.
struct Memory {
  Slot::Kind kind;
  int64_t index;
  Type element;
  int64_t size;
  Layout layout;

  /// The element's position in memory.
  Index address(const Index &flat) const {
    return layout.isDense() ? flat : flat / layout.rowLength * layout.pitch + flat % layout.rowLength;
  }
};

/// The source of one dispatch, being put together: constants, generated hooks and a skeleton.
class Shader {
public:
  explicit Shader(const KernelContext &context) : context(context) {}

  const KernelContext &context;
  DispatchCode code;

  Memory operand(mlir::BlockArgument argument) const;
  Memory result(unsigned index) const;

  /// A `uint` constant of the skeleton.
  void constant(StringRef name, int64_t value) { constants += joined("#define ", name.str(), " ", value, "u\n"); }
  void flag(StringRef name, bool value) { constants += joined("#define ", name.str(), value ? " true\n" : " false\n"); }
  void define(StringRef name, StringRef text) { constants += joined("#define ", name.str(), " ", text.str(), "\n"); }
  void addHook(const std::string &text) { hooks += text + "\n"; }
  void require(plan::Feature feature) { code.features |= feature; }
  /// Defines `Operand` as the target's 16-bit type.
  void useMatrices();

  /// The GLSL for the device address of `memory`, which becomes one of the dispatch's bindings.
  std::string bind(const Memory &memory, bool isWrite);
  /// The GLSL for the `index`th group of `width` elements, which is 1, 4 or 8. Eight are raw bits.
  std::string element(const Memory &memory, const std::string &index, int64_t width, bool isWrite);

  /// A variant for every device.
  void launch(int64_t workgroups, int64_t threads);
  /// A variant for one of the target's matrix shapes. Its specialization constants are the number of threads, the
  /// shape's M, N, K and subgroup size, and then `more`.
  void launchForShape(size_t shape, int64_t workgroups, int64_t threads, ArrayRef<int64_t> more = {});

  /// `engine` is a file that the skeleton builds on, where it has a choice of several.
  DispatchCode finish(StringRef skeleton, StringRef engine = "");

private:
  plan::VariantT &addVariant(int64_t workgroups, int64_t threads);
  std::string extensions() const;
  std::string addresses() const;

  std::string constants, hooks;
};

/// A GLSL float that reads back exactly.
std::string floatLiteral(double value);

} // namespace hlx
