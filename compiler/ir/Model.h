#pragma once

#include "dialects/hlx/Ops.h"
#include "mlir/IR/OwningOpRef.h"
#include "runtime/plan/Plan_generated.h"
#include "runtime/tensor/HostTensor.h"

namespace hlx {

/// What every front end takes from the command line.
struct ImportOptions {
  std::map<std::string, int64_t> dims;
  /// Globs of weights that are not trained.
  std::vector<std::string> freeze;
  /// The user gives another, so the model's own is not read, and may be one that HLX cannot read.
  bool tokenizerIsReplaced = false;
};

/// A front end's decision about one of the file's tensors.
struct TensorNote {
  enum Kind { Trainable, Frozen, Tied, Constant };
  std::string name;
  Kind kind;
  std::string reason;
};

struct BoundDimension {
  std::string name;
  int64_t size;
  bool isDefault;
};

/// A unit attribute of a module whose graph was found to be causal.
inline constexpr const char *kCausalAttribute = "hlx.causal";

/// What every front end gives: a module with a `forward` entry, and all that a plan carries besides code.
struct Model {
  std::string name;
  mlir::OwningOpRef<ModuleOp> module;
  /// By user name, in any float type: each parameter and frozen buffer that is not drawn at load time.
  NamedTensors weights;
  /// Whether the first output holds next-token logits that depend on no later token.
  bool causal = false;
  plan::TrainingDefaultsT training;
  /// A classifier's name for each class, or empty.
  std::vector<std::string> classNames;

  /// A Hugging Face tokenizer.json, or no bytes for the byte tokenizer.
  SharedBytes tokenizer;
  /// What tokenizer_config.json says of special tokens and chat templates, as a JSON object, or empty.
  std::string tokenizerConfig;
  int32_t beginToken = -1;
  std::vector<int32_t> endTokens;

  std::vector<BoundDimension> dimensions;
  std::vector<TensorNote> notes;
};

} // namespace hlx
