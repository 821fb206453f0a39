// The flags that say which data to read and how, for all modes that read any.
#pragma once

#include "runtime/data/DataFiles.h"
#include "runtime/train/Recipe.h"
#include "tools/hlx-run/Mode.h"

namespace hlx {

/// The flag's text goes into `given`, once it has been found to be valid.
CLI::Option *addRecipeFlag(CLI::App &app, const train::RecipeFlag &flag, train::Flags &given);

/// Adds the data flags, and the mode --show-data.
Mode addDataFlagsAndMode(CLI::App &app, CommonOptions &common);

struct DataRequest {
  std::string path;
  /// Its notes go to standard error.
  data::DataConsumer consumer;
};

/// The path is that of --data, or else the plan's own.
Result<DataRequest> dataRequestOf(const CommonOptions &common, const PlanFile &plan);

} // namespace hlx
