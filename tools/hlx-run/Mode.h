#pragma once

#include "tools/hlx-run/CommonOptions.h"

#include <functional>

namespace CLI {
class App;
class Option;
} // namespace CLI

namespace hlx {

/// One thing that hlx-run can do. A command line picks exactly one.
struct Mode {
  /// The option that picks it.
  CLI::Option *flag;
  std::function<Status(const CommonOptions &)> run;
};

} // namespace hlx
