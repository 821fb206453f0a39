#include "compiler/backend/target/Tuning.h"

#include "dialects/hlx/KernelConfig.h"
#include "runtime/support/Text.h"
#include "llvm/ADT/StringExtras.h"

namespace hlx {
namespace {

/// `MxNxK` in a key stands for the size of a product.
struct Key {
  StringRef name, value;
};

constexpr StringRef kMatmulTile = "ENGINExMxNxKxTHREADS", kAttentionTile = "OWNxOTHERxTHREADS", kCount = "COUNT";
constexpr Key kKeys[] = {
    {"matmul", kMatmulTile},
    {"matmul.MxNxK", kMatmulTile},
    {"split.MxNxK", kCount},
    {"unroll", kCount},
    {"band", kCount},
    {"attention_forward", kAttentionTile},
    {"attention_query_grad", kAttentionTile},
    {"attention_key_grad", kAttentionTile},
    {"score_grad_bytes", kCount},
    {"decoded_bytes", kCount},
    {"fragment_rows", kCount},
    {"fragment_columns", kCount},
    {"thin_depth", kCount},
    {"gate_width", kCount},
    {"row_threads", kCount},
    {"row_prologue_elements", kCount},
    {"matvec_vectors", kCount},
    // The name that the first release gave to `matvec_vectors`.
    {"matvec_quads", kCount},
};

/// The positive numbers of `AxBx...`, or none if it is anything else.
Dims parseNumbers(StringRef text) {
  Dims numbers;
  for (StringRef part : llvm::split(text, 'x')) {
    int32_t number = 0;
    if (part.getAsInteger(10, number) || number <= 0)
      return {};
    numbers.push_back(number);
  }
  return numbers;
}

constexpr StringRef kTakenAttribute = "hlx.tuned";

SmallVector<StringRef> takenKeys(ModuleOp module) {
  auto keys = module->getAttrOfType<mlir::ArrayAttr>(kTakenAttribute);
  return keys ? llvm::to_vector_of<StringRef>(keys.getAsValueRange<mlir::StringAttr>()) : SmallVector<StringRef>();
}

} // namespace

Status checkOverride(StringRef entry) {
  auto [name, value] = entry.split('=');
  auto [stem, size] = name.split('.');
  std::string general = parseNumbers(size).size() == 3 ? stem.str() + ".MxNxK" : name.str();
  const Key *key = llvm::find_if(kKeys, [&](const Key &known) { return known.name == general; });
  if (key == std::end(kKeys) || size == "MxNxK")
    return Status::error("unknown key ", inQuotes(name), "; the keys are ",
                         llvm::join(llvm::map_range(kKeys, [](const Key &known) { return known.name; }), ", "));
  Dims numbers = parseNumbers(value);
  if (numbers.size() != key->value.count('x') + 1)
    return Status::error(inQuotes(name), " takes ", key->value.str(), " in positive numbers, not ", inQuotes(value));
  if (key->value == kMatmulTile && numbers.front() > int64_t(Engine::TensorAddressing))
    return Status::error("the engine of ", inQuotes(name), " is 1, 2 or 3, not ", numbers.front());
  return {};
}

std::optional<Dims> findOverride(const BackendOptions &options, StringRef key) {
  for (StringRef entry : llvm::reverse(options.tuning))
    if (auto [name, value] = entry.split('='); name == key)
      return parseNumbers(value);
  return std::nullopt;
}

std::optional<Dims> takeOverride(Operation *op, const BackendOptions &options, StringRef key) {
  std::optional<Dims> numbers = findOverride(options, key);
  auto module = op->getParentOfType<ModuleOp>();
  if (SmallVector<StringRef> keys = takenKeys(module); numbers && !llvm::is_contained(keys, key)) {
    keys.push_back(key);
    module->setAttr(kTakenAttribute, mlir::Builder(module).getStrArrayAttr(keys));
  }
  return numbers;
}

int64_t takeOverride(Operation *op, const BackendOptions &options, StringRef key, int64_t usual) {
  std::optional<Dims> numbers = takeOverride(op, options, key);
  return numbers ? numbers->front() : usual;
}

Status checkOverridesTaken(ArrayRef<ModuleOp> modules, ArrayRef<std::string> overrides) {
  for (StringRef entry : overrides) {
    StringRef key = entry.split('=').first;
    if (llvm::none_of(modules, [&](ModuleOp module) { return llvm::is_contained(takenKeys(module), key); }))
      return Status::error("no kernel of the chosen targets can follow --tune ", entry.str(),
                           "; --emit fused shows their sizes and engines");
  }
  return {};
}

} // namespace hlx
