#pragma once

#include "runtime/data/DataFiles.h"

namespace hlx::data {

/// Whether `path` is a folder, and the model takes nothing but a batch of images and perhaps their classes.
bool isImageFolderFor(const std::string &path, const DataConsumer &consumer);

/// Reads a folder with a folder of images for each class. Where no labels are wanted, the images may lie anywhere in
/// it. Each class gives its share to what is held out.
Result<LoadedData> loadImageFolder(const std::string &path, double heldOutShare, const DataConsumer &consumer);

} // namespace hlx::data
