// --eval.
#pragma once

#include "tools/hlx-run/CommonOptions.h"

namespace hlx {

Status runEvaluation(const CommonOptions &common);

} // namespace hlx
