#pragma once

#include "tools/hlx-run/Mode.h"

namespace hlx {

Mode addGenerateMode(CLI::App &app);

} // namespace hlx
