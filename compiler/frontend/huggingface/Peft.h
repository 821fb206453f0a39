// LoRA adapters as PEFT saves them: adapter_config.json and adapter_model.safetensors.
#pragma once

#include "compiler/frontend/huggingface/ExportFolder.h"
#include "compiler/weights/TrainedWeights.h"

namespace hlx::huggingface {

bool isPeftFolder(const std::string &path);
/// The folder of adapters that a path names, itself or by its file of weights.
std::optional<std::string> peftFolderOf(const std::string &path);
/// The folder of the model that the adapters' configuration names.
Result<std::string> findPeftBase(const std::string &folder);

/// The adapters, and the weights that were saved whole, as a checkpoint of HLX for the base's folder would hold them.
Result<SafetensorsFile> readPeft(const std::string &folder, const std::string &base,
                                 const std::vector<std::string> &labels);

/// The caller has checked the weights against the model.
Status exportPeft(FolderExport options, const TrainedWeights &trained);

} // namespace hlx::huggingface
