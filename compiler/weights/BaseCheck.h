#pragma once

#include "compiler/ir/Model.h"

namespace hlx {

/// What a file of adapters records of the model that they were trained on. See WeightChecksums.h.
struct BaseRecord {
  std::string path;
  std::map<std::string, std::string> metadata;
};

/// Fails if the record has a checksum for a weight that has other values in the model.
Status checkBase(const Model &model, const BaseRecord &record);

} // namespace hlx
