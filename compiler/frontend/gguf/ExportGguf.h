// Writes a model, or its LoRA adapters alone, for llama.cpp.
#pragma once

#include "compiler/frontend/gguf/Description.h"
#include "compiler/weights/TrainedWeights.h"
#include "runtime/tensor/Encodings.h"

namespace hlx::gguf {

/// What an export starts from: a GGUF file's own keys and tensors, or the keys made for a model of another format.
struct ExportBase {
  static Result<ExportBase> ofFile(const std::string &path);
  static Result<ExportBase> ofArchitecture(std::string_view modelType, const transformer::Architecture &architecture);

  /// Takes the model's tokenizer in place of any that the file has.
  Status takeTokenizer(const Model &model);

  File file;
  /// An export adds to its warnings.
  Description description;
};

/// Streams `weights`, which finalWeights made from `original` and `trained`, one at a time. Without an `encoding`,
/// untouched tensors keep their bytes, and changed ones get a type that is fine enough to hold the change.
Status exportMerged(ExportBase &base, const LazyWeights &weights, const NamedTensors &original,
                    const TrainedWeights &trained, const WeightEncoding *encoding, const std::string &path);

/// The adapters must have been checked against the model. This is the file that llama.cpp's `--lora` takes. Its
/// matrices are f32 unless `encoding` says otherwise.
Status exportAdapters(const ExportBase &base, const TrainedWeights &trained, const WeightEncoding *encoding,
                      const std::string &path);

} // namespace hlx::gguf
