// Chooses a front end for the user's file, and applies the flags that change a model before it is compiled.
#pragma once

#include "compiler/driver/PipelineRunner.h"
#include "compiler/ir/Model.h"
#include "compiler/models/generation/GenerationOptions.h"
#include "compiler/training/Lora.h"
#include "compiler/weights/TrainedWeights.h"

namespace hlx {

enum class ModelKind { Onnx, Spec, HuggingFace, Gguf };

/// Goes by the path's ending, and by whether it is a folder. A GGUF file is also known by its first bytes.
Result<ModelKind> kindOfModel(const std::string &path);

struct LoadOptions {
  std::string path;
  ImportOptions import;
  GenerationOptions generation;
  /// The names of classes, for a folder whose model is to classify.
  std::vector<std::string> labels;
  /// Safetensors files whose tensors replace the model's weights, or folders of PEFT adapters. Later ones win.
  std::vector<std::string> weightFiles;
  /// Whether adapters may go onto other weights than they were trained on.
  bool allowsOtherBase = false;
  /// A rank of zero adds no adapters. Any that the weight files hold are then merged into the weights.
  LoraOptions lora;
  /// A name from Encodings.h. If it is empty, frozen weights stay as the model's files hold them.
  std::string weightType;
  /// Whether the plan will have no loss, so that every weight is frozen.
  bool isForInference = false;
  /// Whether the loss will compare the model with what it was before training.
  bool needsReference = false;
  /// A tokenizer.json to use instead of the model's own, or empty.
  std::string tokenizerFile;
  /// A chat template to use instead of the model's own, or empty.
  std::string chatTemplate;
};

/// Puts a folder in the place of `OWNER/NAME`, and a base model in the place of a folder of PEFT adapters, which then
/// goes first among the weight files.
Status locateModel(LoadOptions &options);

Result<TrainedWeights> readWeightFiles(const LoadOptions &options);

/// The front end's model, simplified, with composites recognised and `import.freeze` applied.
FailureOr<Model> importModel(MLIRContext &context, const LoadOptions &options, PipelineRunner &runner);

/// Applies the rest of the options to an imported model.
LogicalResult customizeModel(Model &model, const LoadOptions &options, PipelineRunner &runner);

} // namespace hlx
