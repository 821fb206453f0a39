#pragma once

#include "compiler/backend/codegen/KernelContext.h"
#include "runtime/support/Status.h"

namespace hlx {

/// The source of one dispatch, being put together: constants, generated hooks and a skeleton.
class Shader {
public:
  explicit Shader(const KernelContext &context) : context(context) {}

  const KernelContext &context;
  DispatchCode code;
  /// Whether a workgroup reads what others of the dispatch have written.
  bool sharesResults = false;

  /// A `uint` constant of the skeleton.
  void constant(StringRef name, int64_t value) { define(name, joined(value, "u")); }
  void constants(std::initializer_list<std::pair<const char *, int64_t>> values) {
    for (auto [name, value] : values)
      constant(name, value);
  }
  /// A `bool` constant.
  void flag(StringRef name, bool value) { define(name, value ? "true" : "false"); }
  /// A name for `#ifdef`.
  void defineIf(StringRef name, bool isDefined) {
    if (isDefined)
      define(name, "");
  }
  void define(StringRef name, StringRef text) { definitions += joined("#define ", name.str(), " ", text.str(), "\n"); }
  void addHook(const std::string &text) { hooks += text + "\n"; }
  void require(plan::Feature feature) { code.features |= feature; }
  /// Defines `Operand` as the target's 16-bit type, and the conversions to it.
  void useMatrices();

  /// The GLSL for the device address of `memory`, which becomes one of the dispatch's bindings.
  std::string bind(const Memory &memory, bool isWrite);
  /// The GLSL for the `index`th group of `width` elements, which is 1, 4 or a whole pack of raw bits.
  std::string element(const Memory &memory, const std::string &index, int64_t width, bool isWrite);

  /// The GLSL for one of the vectors in a run of a weight in an encoding.
  std::string decode(StringRef encoding, Memory stored, const Index &run, const Index &vector);

  /// Makes the number of workgroups and the `sizes` specialization constants, which the file `declarations` names.
  void specialize(StringRef declarations, ArrayRef<int64_t> sizes);
  /// A variant for every device.
  void launch(int64_t workgroups, int64_t threads);
  /// A variant for one of the device's matrix shapes. Its specialization constants are the number of threads, the
  /// shape's M, N, K and subgroup size, those of specialize(), and then `more`.
  void launchForShape(size_t shape, int64_t workgroups, int64_t threads, ArrayRef<int64_t> more = {});

  /// `engine` is a file that the skeleton builds on, where it has a choice of several.
  DispatchCode finish(StringRef skeleton, StringRef engine = "");

private:
  plan::VariantT &addVariant(int64_t workgroups, int64_t threads);
  void setConstants(plan::VariantT &variant, int64_t workgroups, ArrayRef<int64_t> launch, ArrayRef<int64_t> more);
  std::string extensions() const;
  std::string addresses();

  std::string definitions, hooks;
  bool hasDecoders = false;
  Dims specializedSizes;
};

/// FP8 and 8-bit integers are stored four to a word, which needs no feature.
inline bool isByte(Type element) { return element.getIntOrFloatBitWidth() == 8; }

/// A GLSL float that reads back exactly.
std::string floatLiteral(double value);

} // namespace hlx
