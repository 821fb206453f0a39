#pragma once

#include "dialects/hlx/Ops.h"

#include <vector>

namespace hlx {

/// Passes are plain functions on a module. A global of this type offers one as `hlx-opt --NAME`.
struct RegisteredPass {
  /// `argument` is what follows `--NAME=`, or empty.
  using Function = LogicalResult (*)(ModuleOp module, StringRef argument);

  RegisteredPass(const char *name, const char *summary, Function run) : name(name), summary(summary), run(run) {
    all().push_back(this);
  }

  static std::vector<const RegisteredPass *> &all() {
    static std::vector<const RegisteredPass *> passes;
    return passes;
  }

  const char *name;
  const char *summary;
  Function run;
};

} // namespace hlx
