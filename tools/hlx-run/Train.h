#pragma once

#include "tools/hlx-run/Mode.h"

namespace hlx {

Mode addTrainMode(CLI::App &app);

} // namespace hlx
