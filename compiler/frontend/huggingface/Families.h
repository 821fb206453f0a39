#pragma once

#include "compiler/frontend/huggingface/JsonObject.h"
#include "compiler/models/Config.h"

namespace hlx::huggingface {

/// What a config.json says.
struct Architecture {
  transformer::Config config;
  /// Stands before every name in `config.names` but the head's. A checkpoint of the bare model lacks it.
  std::string prefix;
  /// The context that the model was trained for.
  int64_t maxPositions = 0;
  double dropoutRate = 0;
};

/// Absent keys have the defaults of `transformers`. An option whose arithmetic is not implemented is refused.
Result<Architecture> readArchitecture(const JsonObject &json);

} // namespace hlx::huggingface
