#pragma once

#include "compiler/models/families/Architecture.h"

namespace hlx::transformer {

/// Makes a decoder score the last token that is no padding.
void replaceHeadByClassifier(const Settings &settings, Architecture &model);

/// The number of a classifier's classes, and their names.
void readClasses(const Settings &settings, Architecture &model);

} // namespace hlx::transformer
