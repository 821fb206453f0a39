#pragma once

#include "compiler/frontend/huggingface/Folder.h"
#include "compiler/weights/LazyWeights.h"

namespace hlx::huggingface {

struct FolderExport {
  /// The model's folder, which a spec does not have, and the one to write.
  std::string source, destination;
  /// A tokenizer.json to write instead of the model's own, or empty.
  std::string tokenizerFile;
  /// See Folder::open.
  std::vector<std::string> labels;
  ElementType type = ElementType::F32;
  uint64_t shardBytes = 0;
};

/// Writes a copy of a folder with these weights, which the caller has checked against its model.
Status exportFolder(const FolderExport &options, LazyWeights weights);

/// The same for a model that has no folder.
Status exportFolder(const FolderExport &options, const JsonObject &json, LazyWeights weights);

/// All that one kind of export has to say for itself.
struct FolderContents {
  /// Such as "model", for model.safetensors or its shards.
  std::string weightsStem;
  LazyWeights weights;
  std::map<std::string, std::string> metadata;
  std::string configName, config;
};

/// Writes the contents and the source's tokenizer, and removes what an earlier export left to be loaded with them.
Status writeFolder(const FolderExport &options, const FolderContents &contents);

} // namespace hlx::huggingface
